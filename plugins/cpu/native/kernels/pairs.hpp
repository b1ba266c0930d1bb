// bf16, as pairs that each take the place of a float. A product multiplies two terms at once, and
// adds them to a float. All of these round to nearest.
#pragma once

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// Whether the instruction set in use has such a product. Any other computes it in floats, slowly.
bool multiplies_pairs();

// Row i of `out` pairs rows 2i and 2i + 1 of `in`, or the last with zeros. It may be `in` itself.
void pair_rows(const float* in, Index stride, Index rows, Index vectors, Rows out);

// Pairs the neighbours in each row of `vectors`, into half as many floats, which need no alignment.
// `out` may be `in` itself.
void pair_neighbours(const float* in, Index stride, Index rows, Index vectors, Rows out);

}  // namespace trainhost::cpu::kernels
