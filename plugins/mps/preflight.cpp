#include <trainhost/torch/memory.hpp>

#include "device.hpp"

namespace trainhost::mps {

ThMemoryEstimate MpsDevice::preflight(const sdk::Program& program,
                                      const sdk::CompileOptions& options) {
  ThMemoryEstimate estimate = kit::estimate_memory(program, options, true);
  estimate.shares_host_memory = 1;
  estimate.resident_bytes = hooks_.getDriverAllocatedMemory();
  estimate.budget_bytes = hooks_.getRecommendedMaxMemory();
  sdk::set_field(estimate.budget_source, "Metal's recommended maximum");
  sdk::set_field(estimate.backend, choose_backend(options));
  return estimate;
}

}  // namespace trainhost::mps
