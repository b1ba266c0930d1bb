// Layer norm and softmax, each along a row of `size` vectors.
#pragma once

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

struct LayerNorm {
  Index size = 0;
  float eps = 0;
  const float* weight = nullptr;
  const float* bias = nullptr;
};

// In place, on `rows` rows that follow each other.
void layer_norm(const LayerNorm& norm, Index rows, float* values);
// Takes `gradients` back in place. Adds those of the weight and then the bias to `sums`, as
// vectors.
void layer_norm_backward(const LayerNorm& norm, Index rows, const float* inputs, float* gradients,
                         float* sums);

// row = softmax(scale * row)
void softmax(Index size, float scale, float* row);
void softmax_backward(Index size, float scale, const float* outputs, float* gradients);

}  // namespace trainhost::cpu::kernels
