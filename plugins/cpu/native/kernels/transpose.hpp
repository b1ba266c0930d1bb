#pragma once

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// out[column][row] = in[row][column], with zeros up to the next whole vector of rows.
// `in` needs no alignment.
void transpose(const float* in, Index in_stride, Index rows, Index columns, Rows out);

// The same for at most a vector of rows, which are anywhere. `out` gets a vector a column.
void transpose_rows(const float* const* rows, Index count, Index columns, float* out);

// Puts a few samples back in the lanes: from [column][sample][row], with `stride` floats a sample,
// to the vectors of `out`. The other lanes become 0.
void into_lanes(const float* in, Index stride, Index samples, Index rows, Index columns,
                const Matrix& out);

// Whether a product of this many terms is faster with its rows in the lanes, and then into_lanes.
inline bool suits_few_samples(Index rows, Index terms, Index samples, Index lanes) {
  constexpr Index kTransposeCost = 8;  // in multiply-adds a row
  return (rows + lanes - 1) / lanes * ((samples * terms * 5 / 4) + (kTransposeCost * lanes)) <
         rows * terms;
}

}  // namespace trainhost::cpu::kernels
