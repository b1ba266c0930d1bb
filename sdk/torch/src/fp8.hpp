#pragma once

#include <ATen/core/Tensor.h>

namespace trainhost::kit {

// A linear layer whose three products are scaled matmuls: e4m3 for inputs and weights and e5m2 for
// gradients, each tensor scaled by its current largest magnitude. The result is bf16.
at::Tensor fp8_linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias);

}  // namespace trainhost::kit
