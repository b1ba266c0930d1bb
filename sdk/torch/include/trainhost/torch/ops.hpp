// The program's ops in ATen.
#pragma once

#include <ATen/core/Tensor.h>
#include <trainhost/sdk/executable.hpp>
#include <trainhost/sdk/program.hpp>

#include <vector>

namespace trainhost::kit {

// Throws TH_UNSUPPORTED for the first op or attribute that the kit lacks.
void check_supported(const sdk::Program& program);

// Fills in `values` (one a Program::values entry) from those that are the program's inputs.
// `step` is null for inference. `first_place` is the batch's, for dropout.
void run_forward(const sdk::Program& program, const std::vector<at::Tensor>& variables,
                 const sdk::Step* step, int64_t first_place, std::vector<at::Tensor>& values);

// The sum of the samples' losses.
at::Tensor loss_sum(const sdk::Program& program, const std::vector<at::Tensor>& values);

}  // namespace trainhost::kit
