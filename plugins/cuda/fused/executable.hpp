// The fused backend: forward, backward and the update of a small model in one kernel, in fp32.
#pragma once

#include <trainhost/sdk/executable.hpp>

#include <memory>

#include "fused/queue.hpp"

namespace trainhost::cuda::fused {

inline constexpr const char* kBackend = "fused";

// The launcher must outlive the result.
std::unique_ptr<sdk::Executable> compile(const sdk::Program& program, Plan plan,
                                         int64_t max_samples, Launcher& launcher);

// What that allocates on the device. Samples are kept there only if they fit beside it.
ThMemoryEstimate estimate_memory(const Plan& plan, int64_t max_samples);

}  // namespace trainhost::cuda::fused
