// Copies, sums and interpolations of vectors.
#pragma once

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// out = factor * in, or with `accumulate` that added to it. They may be the same.
void copy_matrix(const Matrix& in, Index rows, Index columns, const Matrix& out, float factor = 1,
                 bool accumulate = false);

// Copies rows of `count` floats. Nothing needs alignment.
void copy_rows(const float* in, Index stride, Index rows, Index count, Rows out);

// sums[i * sum_step] += the sum of the lanes of the vector at vectors + i * step. `sums` needs no
// alignment.
void add_lane_sums(const float* vectors, Index count, Index step, float* sums, Index sum_step = 1);
// Adds up `count` rows of `vectors` each, which are `stride` apart, onto the row `sums`.
void add_rows(const float* rows, Index count, Index stride, Index vectors, float* sums);
// Vector i gets scalars[i * step] in each lane.
void spread(const float* scalars, Index count, Index step, float* vectors);
// Zeroes the lanes beyond the samples, where a logarithm or a quotient may have left anything.
void clear_spare_lanes(Index samples, Index count, float* vectors);

struct Tap {
  Index input;  // a position
  float weight;
};

// Each output position is a weighted sum of `taps_each` of its channel's inputs.
struct Resampling {
  const Tap* taps = nullptr;
  Index taps_each = 1;
  Index channels = 0;
  Index inputs = 0;
  Index outputs = 0;
};

void resample(const Resampling& shape, const float* in, float* out);
void resample_backward(const Resampling& shape, const float* out_gradient, float* in_gradient);

}  // namespace trainhost::cpu::kernels
