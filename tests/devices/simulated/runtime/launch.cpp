// Kernels' launches. Their sizes are checked against the device's limits, and they run no code.
#include "launch.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "call.hpp"
#include "device.hpp"
#include "queue.hpp"

using namespace simulated;

namespace {

struct Kernel {
  std::string name{};
  size_t most_shared_bytes = properties().sharedMemPerBlock;
};

// Libraries register their kernels as they load, which is outside any call and its lock.
struct Kernels {
  std::mutex mutex;
  std::map<const void*, Kernel> by_address;
};

Kernel& kernel_at(const void* function) {
  const std::scoped_lock lock(lasting<Kernels>().mutex);
  return lasting<Kernels>().by_address[function];
}

// What `kernel<<<...>>>` has said, until the kernel's stub asks for it.
thread_local std::vector<cudaLaunchConfig_t> configurations;

uint64_t volume(dim3 size) {
  return uint64_t{size.x} * size.y * size.z;
}

bool fits(dim3 size, const int* most) {
  return volume(size) > 0 && int64_t{size.x} <= most[0] && int64_t{size.y} <= most[1] &&
         int64_t{size.z} <= most[2];
}

// Registers are left out, since only the driver knows how many a kernel takes.
int resident_blocks(uint64_t threads, size_t shared_bytes) {
  const cudaDeviceProp& gpu = properties();
  return static_cast<int>(
      std::min<uint64_t>({static_cast<uint64_t>(gpu.maxBlocksPerMultiProcessor),
                          gpu.maxThreadsPerMultiProcessor / std::max<uint64_t>(threads, 1),
                          gpu.sharedMemPerMultiprocessor / std::max<size_t>(shared_bytes, 1)}));
}

[[noreturn]] void refuse_size(cudaError_t status) {
  report("a launch exceeds the device's limits");
  throw Refusal{status};
}

void launch(const void* function, dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  const cudaDeviceProp& gpu = properties();
  const Kernel& kernel = kernel_at(function);
  if (!fits(grid, gpu.maxGridSize) || !fits(block, gpu.maxThreadsDim) ||
      volume(block) > static_cast<uint64_t>(gpu.maxThreadsPerBlock)) {
    refuse_size(cudaErrorInvalidConfiguration);
  }
  if (shared_bytes > kernel.most_shared_bytes) refuse_size(cudaErrorInvalidValue);
  submit(stream, {.name = kernel.name});
}

}  // namespace

void simulated::name_kernel(const void* function, const std::string& name) {
  constexpr size_t kLongest = 100;  // LibTorch's templates have names of kilobytes
  kernel_at(function).name = name.substr(0, kLongest);
}

cudaError_t simulated::launch_for(const char* call_name, cudaStream_t stream) {
  return call(call_name, [&] { submit(stream, {.name = call_name}); });
}

// nvcc's generated code calls these, and no public header declares them.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

void** __cudaRegisterFatBinary(void* /*binary*/) {
  return static_cast<void**>(new_handle());
}
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterVar() {}

void __cudaRegisterFunction(void** /*binary*/, const char* function, char* name) {
  name_kernel(function, name);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream, nullptr, 0});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       cudaStream_t* stream) {
  const cudaLaunchConfig_t last = configurations.back();
  configurations.pop_back();
  *grid = last.gridDim;
  *block = last.blockDim;
  *shared_bytes = last.dynamicSmemBytes;
  *stream = last.stream;
  return cudaSuccess;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** /*arguments*/,
                             size_t shared_bytes, cudaStream_t stream) {
  return call(__func__, [&] { launch(function, grid, block, shared_bytes, stream); });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* given, const void* function,
                                void** arguments) {
  return cudaLaunchKernel(function, given->gridDim, given->blockDim, arguments,
                          given->dynamicSmemBytes, given->stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block,
                                        void** /*arguments*/, size_t shared_bytes,
                                        cudaStream_t stream) {
  return call(__func__, [&] {
    const uint64_t most = uint64_t{1} * properties().multiProcessorCount *
                          resident_blocks(volume(block), shared_bytes);
    if (volume(grid) > most) refuse_size(cudaErrorCooperativeLaunchTooLarge);
    launch(function, grid, block, shared_bytes, stream);
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return call(__func__, [&] {
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return;
    if (std::cmp_greater(value, properties().sharedMemPerBlockOptin))
      refuse_size(cudaErrorInvalidValue);
    kernel_at(function).most_shared_bytes = value;
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return call(__func__, [&] {
    *attributes = {};
    attributes->maxThreadsPerBlock = properties().maxThreadsPerBlock;
    attributes->maxDynamicSharedSizeBytes = static_cast<int>(kernel_at(function).most_shared_bytes);
    attributes->binaryVersion = attributes->ptxVersion = 10 * properties().major;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*function*/,
                                                          int threads, size_t shared_bytes) {
  return call(__func__, [&] { *blocks = resident_blocks(threads, shared_bytes); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                   const void* function,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}
