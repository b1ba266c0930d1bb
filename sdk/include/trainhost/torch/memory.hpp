#pragma once

#include <trainhost/sdk/device.hpp>

namespace trainhost::kit {

// The parts of a LibTorch backend's peak that depend on the program, from its shapes alone. The
// device adds what is resident, and the budget.
ThMemoryEstimate estimate_memory(const sdk::Program& program, const sdk::CompileOptions& options,
                                 bool on_gpu);

}  // namespace trainhost::kit
