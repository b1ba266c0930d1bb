// The native backend: a whole step in fused SIMD kernels, in one parallel region, with no
// allocation. docs/architecture.md explains its design.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <memory>

namespace trainhost::cpu {

// Both throw TH_UNSUPPORTED, naming the layer, for a program that the kernels do not cover.
// A small model uses fewer threads than `max_threads`.
std::unique_ptr<sdk::Executable> compile_native(const sdk::Program& program, int64_t max_samples,
                                                int max_threads, const sdk::Host& host);
// The arena, exactly, without allocating it.
ThMemoryEstimate estimate_native_memory(const sdk::Program& program, int64_t max_samples,
                                        int max_threads);

}  // namespace trainhost::cpu
