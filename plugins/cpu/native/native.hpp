// The native backend: a whole step in fused SIMD kernels, with no allocation.
// docs/architecture.md explains its design.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <memory>

namespace trainhost::cpu {

struct ThreadBudget {
  int most = 1;
  // Multiply-adds a step that pay for one more thread's waits and cache traffic.
  double work_for_each = 2e6;
};

// Both throw TH_UNSUPPORTED, naming the layer, for a program that the kernels do not cover.
std::unique_ptr<sdk::Executable> compile_native(const sdk::Program& program, int64_t max_samples,
                                                ThreadBudget threads, const sdk::Host& host);
// The arena, exactly, without allocating it.
ThMemoryEstimate estimate_native_memory(const sdk::Program& program, int64_t max_samples,
                                        ThreadBudget threads);

}  // namespace trainhost::cpu
