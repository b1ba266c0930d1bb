// The product of a wide convolution. Its channels are in the lanes, a few vectors at a time (a
// panel), and a list of runs says which terms are summed, so that padding costs nothing.
#pragma once

#include <span>

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// The most vectors in a row of a panel.
Index panel_width();

// Terms that follow each other: where their scalars start, and their first row of the panel.
struct Run {
  Index scalars;
  Index row;
  Index count;
};

// out[row][column] = the sum over the runs' terms of scalars[row][term] * panel[term][column]
struct PanelProduct {
  const float* scalars = nullptr;  // need no alignment
  Index row_step = 0;
  Index term_step = 0;
  const float* panel = nullptr;  // rows of `width` vectors, with no gaps
  Index width = 0;
  Index rows = 0;
  std::span<const Run> runs{};
  float* out = nullptr;
  Index out_step = 0;  // between rows
  bool accumulate = false;
  bool has_pairs = false;  // the scalars and the panel hold pairs of bf16, and a term is a pair
};

void multiply_panel(const PanelProduct& product);

}  // namespace trainhost::cpu::kernels
