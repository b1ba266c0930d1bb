// The products of a convolution. Their sums follow a table, so that any window, dilation and
// number of dimensions is one loop.
#pragma once

#include <span>

#include "native/kernels/layout.hpp"
#include "native/kernels/lookahead.hpp"

namespace trainhost::cpu::kernels {

// One term of a sum: where its weights and its inputs are.
struct Term {
  Index weight;
  Index input;
};

// A loop, and how far the input and the output move in one iteration.
struct Walk {
  Index count = 1;
  Index input = 0;
  Index output = 0;
};

// output[group][channel][line][position] = bias[group][channel] +
//     the sum over terms of weights[term][group][channel] * input[term][group][line][position]
struct Stencil {
  const float* input = nullptr;
  float* output = nullptr;
  std::span<const Term> terms;
  Walk groups{};
  Walk channels{};  // of a group's output; `input` is the step between their weights
  Walk lines{};
  Walk positions{};
  Lookahead* ahead = nullptr;
};

// The weights of the next group are `group_step` further.
// `bias` may be null. `scratch` holds a line of a group's output, and one channel more.
void convolve(const Stencil& stencil, const float* weights, Index group_step, const float* bias,
              float* scratch);

// The same for one group, at a cost that follows the samples and not the lanes: the channels go in
// the lanes. A term's weights are side by side in whole vectors, and `scratch` holds as many for
// each sample at each of a line's positions.
void convolve_few(const Stencil& stencil, const float* weights, const float* bias, Index samples,
                  float* scratch);

// With the output's gradient as `output`: adds the gradients of the weights to `sums`, a vector
// each, as [term][group][channel] with `term_step` between terms.
void correlate(const Stencil& stencil, float* sums, Index term_step);

}  // namespace trainhost::cpu::kernels
