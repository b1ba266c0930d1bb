// The activation functions other than ReLU.
#pragma once

#include <cstdint>

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

struct Function {
  enum class Kind : uint8_t {
    relu6,
    leaky_relu,
    elu,
    gelu,
    silu,
    hardswish,
    softplus,
    tanh,
    sigmoid
  };
  Kind kind;
  float parameter = 0;  // the negative slope, or alpha
};

// In place, on `count` vectors.
void apply(Function function, Index count, float* values);
// Multiplies `gradients` by the slope at `inputs`.
void apply_slope(Function function, Index count, const float* inputs, float* gradients);

}  // namespace trainhost::cpu::kernels
