// Batch norm, ReLU, fake quantization and dropout. They have no buffers of their own: a layer's raw
// output is stored, and its reader applies them to one cache-sized patch at a time.
#pragma once

#include <cstdint>

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// Part of one block of a stored tensor, and of its gradient.
struct Patch {
  float* values = nullptr;
  float* gradient = nullptr;
  Index stride = 0;  // between channels, in both
  Index channels = 0;
  Index line = 0;  // between lines
  Index lines = 1;
  Index count = 0;    // positions in each
  Index samples = 0;  // the lanes beyond these belong to no sample, and read as zero
};

// Forward:  y = (x - mean) * scale + shift
// Backward: dx = (dy - gradient_mean) * scale - (x - mean) * gradient_slope
struct ChannelNorm {
  float mean;
  float scale;
  float shift;
  float gradient_mean;
  float gradient_slope;
};

// As trainhost/dropout.h specifies.
struct Dropout {
  uint32_t key = 0;
  uint32_t first_place = 0;    // of lane 0
  uint32_t first_element = 0;  // of the patch, within a sample
  uint32_t threshold = 0;
  float scale = 1;
};

// Rounds to a multiple of `step` within the levels. A step of 0 leaves the value as it is.
struct Grid {
  float step = 0;
  float low = 0;
  float high = 0;
  float* peaks = nullptr;  // if not null, a vector that keeps the largest magnitudes before that
};

// Applied in this order; each is optional.
struct Tail {
  const ChannelNorm* norm = nullptr;  // one a channel of the patch
  bool relu = false;
  const Grid* grid = nullptr;
  const Dropout* dropout = nullptr;
};

// Vectors of `fill` before and after each line that is read out, and whole lines of it.
struct Margins {
  Index before = 0;
  Index after = 0;
  Index above = 0;
  Index below = 0;
  float fill = 0;
};

// out = tail(values)
void activate(const Patch& patch, const Tail& tail, const Margins& margins, const Rows& out);

// gradient = `in` taken back through all but the norm, or with `accumulate` that added to it. With
// a norm, adds that and its product with (value - mean) to `sums`, two vectors a channel.
void deactivate(const Patch& patch, const Tail& tail, const Rows& in, bool accumulate, float* sums);

// Applies a dropout, after a ReLU if there is one, in the values' own place. An element that passes
// no gradient becomes -0, which no other does, so that the backward pass needs no mask.
void drop_in_place(const Patch& patch, bool relu, const Dropout& dropout);
// As deactivate, for such values.
void deactivate_dropped(const Patch& patch, float scale, Rows in, bool accumulate);

// out = gradient, taken back through the norm if there is one.
void denormalize(const Patch& patch, const ChannelNorm* norm, const Margins& margins, Rows out);

// Rounds rows of `stride` weights, each by its column's step, to at most `high` steps from 0.
void round_weights(const float* weights, const float* steps, Index rows, Index stride, float high,
                   float* out);

// Sums are taken around a pivot near the mean, so that a large offset costs no precision.
struct Pivot {
  float value;
  Index count;  // of the values summed so far; while it is 0, the next row picks the pivot
};

// Adds (value - pivot) and its square to `sums`, two vectors a channel.
void add_moments(const Patch& patch, Pivot* pivots, float* sums);

}  // namespace trainhost::cpu::kernels
