// NVML comes with the driver, and its header not with every toolkit, so its three calls are looked
// up by name. Their suffixes fix their types.
#include "driver_memory.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <span>
#include <utility>

namespace trainhost::cuda {
namespace {

// nvmlProcessInfo_t.
struct GpuProcess {
  uint32_t pid;
  uint64_t bytes;  // all ones if unknown
  uint32_t gpu_instance;
  uint32_t compute_instance;
};

template <class... Arguments>
bool call_nvml(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  void* const function = library == nullptr ? nullptr : dlsym(library, name);
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

}  // namespace

std::optional<uint64_t> bytes_of_process(int device) {
  static const bool is_started = call_nvml("nvmlInit_v2");
  // NVML numbers the devices in another order, and sees those that are hidden from CUDA.
  std::array<char, 32> bus{};
  void* handle = nullptr;
  std::array<GpuProcess, 256> processes{};
  auto count = static_cast<uint32_t>(processes.size());
  if (!is_started || cudaDeviceGetPCIBusId(bus.data(), bus.size(), device) != cudaSuccess ||
      !call_nvml("nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &handle) ||
      !call_nvml("nvmlDeviceGetComputeRunningProcesses_v3", handle, &count, processes.data()))
    return std::nullopt;
  for (const GpuProcess& process : std::span(processes).first(count)) {
    if (std::cmp_equal(process.pid, getpid()) && process.bytes != UINT64_MAX) return process.bytes;
  }
  return std::nullopt;
}

}  // namespace trainhost::cuda
