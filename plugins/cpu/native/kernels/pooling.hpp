#pragma once

#include <cstdint>

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// Output p reads inputs [p * stride, p * stride + size): the padding is already in the input.
struct Slide {
  Index size = 1;
  Index stride = 1;
  Index inputs = 1;
  Index outputs = 1;
};

// The channels and their lines follow each other without gaps.
struct Pool {
  // As in PyTorch, the first of equals gets a window's gradient, but all share a global maximum's.
  enum class Kind : uint8_t { average, maximum, shared_maximum };
  Kind kind = Kind::average;
  Slide down;
  Slide across;
  Index channels = 0;
};

void pool(const Pool& shape, const float* in, float* out);

// Writes all of in_gradient. Only a maximum reads `in`.
void unpool(const Pool& shape, const float* in, const float* out_gradient, float* in_gradient);

}  // namespace trainhost::cpu::kernels
