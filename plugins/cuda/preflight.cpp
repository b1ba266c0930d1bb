#include <c10/cuda/CUDACachingAllocator.h>
#include <trainhost/torch/memory.hpp>

#include "device.hpp"

namespace trainhost::cuda {

ThMemoryEstimate CudaDevice::preflight(const sdk::Program& program,
                                       const sdk::CompileOptions& options) {
  const auto [backend, plan, fallback_reason] = choose_backend(program, options, facts_);
  ThMemoryEstimate estimate = plan ? fused::estimate_memory(*plan, options.max_samples)
                                   : kit::estimate_memory(program, options, true);
  sdk::set_field(estimate.backend, backend);
  if (is_captured(backend)) {
    // The graph keeps a pool of its own, beside what a short batch and validation use in eager.
    estimate.activation_bytes *= 2;
    estimate.workspace_bytes *= 2;
  }
  const auto statistics = c10::cuda::CUDACachingAllocator::getDeviceStats(index_);
  set_budget({gpu_->free_bytes(), static_cast<uint64_t>(statistics.reserved_bytes[0].current),
              static_cast<uint64_t>(statistics.allocated_bytes[0].current)},
             estimate);
  return estimate;
}

}  // namespace trainhost::cuda
