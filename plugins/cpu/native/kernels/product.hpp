// The two register-tiled products behind convolutions and linear layers, forward and backward.
#pragma once

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// One loop of a product, and how far each operand moves a turn.
struct Axis {
  Index count = 1;
  Index left = 0;
  Index right = 0;
  Index out = 0;
};

// out[row][column] = sum over outer and inner of left[row][outer][inner] *
// right[column][outer][inner] `right` and `out` hold vectors; `left` holds scalars, which need no
// alignment.
struct Product {
  const float* left = nullptr;
  const float* right = nullptr;
  float* out = nullptr;
  Axis rows{};
  Axis columns{};
  Axis outer{};
  Axis inner{};
  const float* bias = nullptr;  // one scalar a row, added to the sum
  bool accumulate = false;      // add to `out`, in place of the bias
};

void multiply(const Product& product);

// out[row][column] += sum over inner of left[row][inner] * right[column][inner], lane by lane:
// all three hold vectors.
struct LaneProduct {
  const float* left = nullptr;
  const float* right = nullptr;
  float* out = nullptr;
  Axis rows{};
  Axis columns{};
  Axis inner{};
};

void multiply_lanes(const LaneProduct& product);

// sums[i] += the sum of the lanes of vectors[i]. `sums` needs no alignment.
void add_lane_sums(const float* vectors, Index count, float* sums);

}  // namespace trainhost::cpu::kernels
