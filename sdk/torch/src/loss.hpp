// The program's losses in ATen.
#pragma once

#include <ATen/core/Tensor.h>
#include <trainhost/sdk/program.hpp>

#include <vector>

namespace trainhost::kit {

// Throws TH_UNSUPPORTED for an op or attribute that the kit lacks.
void check_loss_supported(const sdk::Node& loss);

// The sum of the samples' losses, in float32 or wider.
at::Tensor loss_sum(const sdk::Program& program, const std::vector<at::Tensor>& variables,
                    const std::vector<at::Tensor>& values);

}  // namespace trainhost::kit
