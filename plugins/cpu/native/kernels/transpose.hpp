#pragma once

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// out[column][row] = in[row][column], with zeros up to the next whole vector of rows.
// `in` needs no alignment.
void transpose(const float* in, Index in_stride, Index rows, Index columns, Rows out);

}  // namespace trainhost::cpu::kernels
