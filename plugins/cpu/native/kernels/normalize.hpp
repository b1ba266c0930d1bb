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

// Along `size` vectors that are `step` floats apart, of `scale` times each. The scale is positive.
struct Softmax {
  Index size = 0;
  Index step = 0;
  float scale = 1;
};

// `out` may be `in`.
void softmax(const Softmax& shape, const float* in, float* out);
// Takes `gradients` back in place. They are those of `kept`: the outputs, perhaps after a dropout.
void softmax_backward(const Softmax& shape, const float* outputs, const float* kept,
                      float* gradients);

}  // namespace trainhost::cpu::kernels
