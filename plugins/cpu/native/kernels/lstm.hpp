// An LSTM's cell, for one step of one block.
#pragma once

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// Each is `size` vectors, but the gates are four times that: input, forget, cell and output.
struct Cell {
  Index size = 0;
  float* gates = nullptr;
  const float* earlier = nullptr;  // the cell state a step before
  float* state = nullptr;
  float* squashed = nullptr;  // its tanh
};

// Adds `bias` to the gates and activates them in place, and writes the rest.
void advance_cell(const Cell& cell, const float* bias, float* hidden);

// Takes `state_gradient` one step back in place, and writes the gradient of the gates before their
// activations.
void reverse_cell(const Cell& cell, const float* hidden_gradient, float* state_gradient,
                  float* gate_gradients);

}  // namespace trainhost::cpu::kernels
