// Register-tiled products of matrices.
#pragma once

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// One loop of a product, and how far each operand moves in one iteration.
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
  bool rectifies = false;       // applies a ReLU to the result
};

void multiply(const Product& product);

// out = left * right, of [rows][inner] and [inner][columns], for each lane apart.
struct LaneProduct {
  Matrix left;
  Matrix right;
  Matrix out;
  Index rows = 0;
  Index inner = 0;
  Index columns = 0;
  bool accumulate = false;
};

void multiply_lanes(const LaneProduct& product);

}  // namespace trainhost::cpu::kernels
