#pragma once

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// Output p reads inputs [p * stride, p * stride + size): the padding is already in the input.
struct Pool {
  bool maximum = false;  // else the average
  Index size = 1;
  Index stride = 1;
  Index channels = 0;
  Index inputs = 0;
  Index outputs = 0;
};

void pool(const Pool& shape, Rows in, Rows out);

// Writes all of in_gradient. Only a maximum reads `in`; as in PyTorch, the first of equals wins.
void unpool(const Pool& shape, Rows in, Rows out_gradient, Rows in_gradient);

}  // namespace trainhost::cpu::kernels
