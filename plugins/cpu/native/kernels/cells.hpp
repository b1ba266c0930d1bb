// The cells of an LSTM and a GRU, for one step of one block.
#pragma once

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// Each is `size` vectors, but the gates are four times that: input, forget, cell and output.
struct LstmCell {
  Index size = 0;
  Index units = 0;  // to compute; every pointer is to the first of them
  float* gates = nullptr;
  const float* earlier = nullptr;  // the cell state a step before
  float* state = nullptr;
  float* squashed = nullptr;  // its tanh
};

// Adds `bias` to the gates and activates them in place, and writes the rest.
void advance_lstm(const LstmCell& cell, const float* bias, float* hidden);

// Takes `state_gradient` one step back in place, and writes the gradient of the gates before their
// activations.
void reverse_lstm(const LstmCell& cell, const float* hidden_gradient, float* state_gradient,
                  float* gate_gradients);

// Each is `size` vectors, but the gates are three times that: reset, update and new.
struct GruCell {
  Index size = 0;
  Index units = 0;  // to compute; every pointer is to the first of them
  float* gates = nullptr;
  const float* earlier = nullptr;  // the hidden state a step before
  float* recalled = nullptr;       // what that gives the new gate, before the reset
};

// The gates hold the input's share of them, and `recurrent` the earlier state's. Activates them in
// place, and writes the rest.
void advance_gru(const GruCell& cell, const float* recurrent, float* hidden);

// Writes the gradients of both shares, and adds to the earlier state's what bypasses the gates.
void reverse_gru(const GruCell& cell, const float* hidden_gradient, float* earlier_gradient,
                 float* gate_gradients, float* recurrent_gradients);

}  // namespace trainhost::cpu::kernels
