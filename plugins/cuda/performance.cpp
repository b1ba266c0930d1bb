#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>
#include <trainhost/sdk/error.hpp>

#include "device.hpp"
#include "driver_memory.hpp"

namespace trainhost::cuda {
namespace {

// From the runtime itself: LibTorch turns every cause into a count of 0.
int count_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  int driver = 0;
  cudaDriverGetVersion(&driver);
  const std::string cause =
      driver == 0 ? "no NVIDIA driver is installed"
                  : cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status);
  const std::string remedy =
      driver != 0 && status == cudaErrorInsufficientDriver
          ? "update NVIDIA's driver to one for CUDA " + std::to_string(CUDART_VERSION / 1000)
          : "check nvidia-smi";
  throw sdk::Error(TH_DEVICE_ERROR,
                   "no CUDA device: " + cause + "; " + remedy + ", or use --backend cpu");
}

}  // namespace

CudaDevice::CudaDevice(const sdk::Host& host, int32_t index)
    : kit::Device(host, true), device_count_(count_devices()) {
  if (index < 0 || index >= device_count_) {
    throw sdk::Error(TH_INVALID, "there is no CUDA device " + std::to_string(index));
  }
  if (!at::hasCUDA())
    throw sdk::Error(TH_INTERNAL, "libtorch_cuda is not loaded; link it with --no-as-needed");
  index_ = static_cast<c10::DeviceIndex>(index);
  at::globalContext().lazyInitDevice(c10::kCUDA);
  c10::cuda::set_device(index_);
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, index));
  facts_.capability = (10 * properties.major) + properties.minor;
  name_ = sdk::field_text(properties.name);
  total_memory_ = properties.totalGlobalMem;
  gpu_ = std::make_unique<fused::Gpu>(properties);
  launcher_ = std::make_unique<fused::Launcher>(*gpu_);
  facts_.limits = gpu_->limits();
  C10_CUDA_CHECK(cudaFree(nullptr));  // makes the context, which no budget includes
  opening_bytes_ = bytes_of_process(index);
}

ThDeviceInfo CudaDevice::describe() const {
  ThDeviceInfo info = kit::device_info(name_, total_memory_, precision_facts(facts_.capability),
                                       compile_backends());
  info.device_count = device_count_;
  info.matrix_alignment_bytes = matrix_alignment_bytes(facts_.capability);
  return info;
}

std::optional<sdk::TimeEstimate> CudaDevice::estimate_time(const sdk::Program& program,
                                                           const sdk::CompileOptions& options) {
  kit::check_supported(program);
  return cuda::estimate_time(program, options, choose_backend(program, options, facts_), facts_);
}

void CudaDevice::set_options(const sdk::OptionValues& values) {
  facts_.fused_blocks = static_cast<int>(values.integer("fused_blocks"));
}

void CudaDevice::configure(const ThPerformanceOptions& options) {
  // The host only stages batches, where a pool of threads costs more than it saves.
  at::set_num_threads(options.threads > 0 ? options.threads : 1);
}

ThMemoryUsage CudaDevice::memory_usage() {
  const auto reserved = c10::cuda::CUDACachingAllocator::getDeviceStats(index_).reserved_bytes[0];
  const ThMemoryUsage own = gpu_->usage();
  const uint64_t allocated = reserved.current + own.current_bytes;
  // What the libraries load and keep outside any allocator only grows.
  const uint64_t known = opening_bytes_.value_or(0) + allocated;
  const uint64_t outside =
      opening_bytes_ ? std::max(bytes_of_process(index_).value_or(0), known) - known : 0;
  return {0, allocated + outside, reserved.peak + own.peak_bytes + outside};
}

void CudaDevice::synchronize() {
  launcher_->launch();
  kit::translated([] { c10::cuda::device_synchronize(); });
}

void CudaDevice::begin_range(std::string_view name) noexcept {
  kit::Device::begin_range(name);
  nvtxRangePushA(std::string(name).c_str());
}

void CudaDevice::end_range() noexcept {
  kit::Device::end_range();
  nvtxRangePop();
}

}  // namespace trainhost::cuda
