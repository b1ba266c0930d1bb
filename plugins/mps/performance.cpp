#include <ATen/Parallel.h>
#include <trainhost/sdk/error.hpp>

#include <algorithm>

#include "device.hpp"

namespace trainhost::mps {

MpsDevice::MpsDevice(const sdk::Host& host, int32_t index, const at::MPSHooksInterface& hooks,
                     c10::Device device)
    : kit::Device(host, true), hooks_(hooks), device_(device) {
#ifdef __APPLE__
  constexpr const char* kCause =
      "it needs Apple silicon, a recent macOS and a LibTorch built with MPS";
#else
  constexpr const char* kCause = "it needs macOS, and this is another system";
#endif
  if (!hooks.hasMPS()) {
    throw sdk::Error(TH_DEVICE_ERROR,
                     "MPS is unavailable: " + std::string(kCause) + "; use --backend cpu");
  }
  if (index != 0) throw sdk::Error(TH_INVALID, "MPS is one device, number 0");
}

ThDeviceInfo MpsDevice::describe() const {
  return kit::device_info("Apple GPU", hooks_.getRecommendedMaxMemory(),
                          precision_facts(has_bf16()), compile_backends());
}

void MpsDevice::configure(const ThPerformanceOptions& options) {
  if (options.threads > 0) at::set_num_threads(options.threads);
}

// The driver's figure, since the allocator's own stays flat while graph caches fill the memory.
// MPS keeps no peak, so it is sampled here and at the end of each phase.
ThMemoryUsage MpsDevice::memory_usage() {
  const uint64_t current = hooks_.getDriverAllocatedMemory();
  peak_bytes_ = std::max(peak_bytes_, current);
  return {0, current, peak_bytes_};
}

void MpsDevice::synchronize() {
  hooks_.deviceSynchronize();
  memory_usage();
}

}  // namespace trainhost::mps
