// The runtime's calls that describe and choose a device.
#include "device.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "call.hpp"

using namespace simulated;

namespace {

thread_local int current_device = 0;

void check_device(int device) {
  if (device < 0 || device >= settings().count) throw Refusal{cudaErrorInvalidDevice};
}

cudaDeviceProp describe() {
  cudaDeviceProp gpu{};
  std::ranges::copy(std::string_view("Simulated GPU"), gpu.name);
  gpu.major = 9;
  gpu.totalGlobalMem = settings().memory;
  gpu.multiProcessorCount = 132;
  gpu.warpSize = 32;
  gpu.maxThreadsPerBlock = 1024;
  gpu.maxThreadsPerMultiProcessor = 2048;
  gpu.maxBlocksPerMultiProcessor = 32;
  std::ranges::copy(std::array{1024, 1024, 64}, gpu.maxThreadsDim);
  std::ranges::copy(std::array{0x7FFFFFFF, 65535, 65535}, gpu.maxGridSize);
  gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
  gpu.sharedMemPerBlock = size_t{48} << 10;
  gpu.sharedMemPerBlockOptin = size_t{227} << 10;
  gpu.sharedMemPerMultiprocessor = size_t{228} << 10;
  gpu.l2CacheSize = 50 << 20;
  gpu.memoryBusWidth = 5120;
  gpu.cooperativeLaunch = gpu.unifiedAddressing = gpu.canMapHostMemory = 1;
  return gpu;
}

int attribute_of(cudaDeviceAttr attribute) {
  const cudaDeviceProp& gpu = properties();
  const std::map<cudaDeviceAttr, size_t> values{
      {cudaDevAttrComputeCapabilityMajor, gpu.major},
      {cudaDevAttrComputeCapabilityMinor, gpu.minor},
      {cudaDevAttrMultiProcessorCount, gpu.multiProcessorCount},
      {cudaDevAttrWarpSize, gpu.warpSize},
      {cudaDevAttrMaxThreadsPerBlock, gpu.maxThreadsPerBlock},
      {cudaDevAttrMaxThreadsPerMultiProcessor, gpu.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxGridDimX, gpu.maxGridSize[0]},
      {cudaDevAttrMaxRegistersPerBlock, gpu.regsPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlock, gpu.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, gpu.sharedMemPerMultiprocessor},
      {cudaDevAttrL2CacheSize, gpu.l2CacheSize},
      {cudaDevAttrGlobalMemoryBusWidth, gpu.memoryBusWidth},
      {cudaDevAttrCooperativeLaunch, gpu.cooperativeLaunch},
      {cudaDevAttrClockRate, 1'980'000},        // kHz
      {cudaDevAttrMemoryClockRate, 2'619'000},  // kHz
  };
  const auto found = values.find(attribute);
  if (found == values.end()) throw Refusal{cudaErrorNotSupported};
  return static_cast<int>(found->second);
}

}  // namespace

const cudaDeviceProp& simulated::properties() {
  static const cudaDeviceProp gpu = describe();
  return gpu;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = static_cast<int>(settings().driver);
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaPeekAtLastError() {
  return is_lost() ? cudaErrorLaunchFailure : last_error();
}

cudaError_t cudaGetLastError() {
  const cudaError_t status = cudaPeekAtLastError();
  last_error() = cudaSuccess;
  return status;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return ask(__func__, [&] { *count = static_cast<int>(settings().count); });
}

cudaError_t cudaGetDevice(int* device) {
  return ask(__func__, [&] { *device = current_device; });
}

cudaError_t cudaSetDevice(int device) {
  return ask(__func__, [&] {
    check_device(device);
    current_device = device;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* gpu, int device) {
  return ask(__func__, [&] {
    check_device(device);
    *gpu = properties();
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return ask(__func__, [&] {
    check_device(device);
    *value = attribute_of(attribute);
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return ask(__func__, [&] {
    *least = 0;
    *greatest = -5;
  });
}
