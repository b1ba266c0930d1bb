// Estimates of time, by which `--backend auto` chooses.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <string>

#include "fused/plan.hpp"

namespace trainhost::cuda {

// In a new process: to load LibTorch, open the GPU and compile.
double seconds_to_start(const std::string& backend);

double fused_step_seconds(const sdk::Program& program, const fused::Plan& plan, int64_t samples);

// For any of LibTorch's backends, on a GPU of that many multiprocessors.
double torch_step_seconds(const sdk::Program& program, bool is_captured, int64_t samples,
                          int multiprocessors);

}  // namespace trainhost::cuda
