// One node's turn in a forward pass.
//
// A value's first dimension is the batch's. Where that has size 1 in a larger batch, the value is
// the same for every sample, and is computed once.
#pragma once

#include <map>
#include <string_view>

#include "ops.hpp"

namespace trainhost::kit {

struct Call {
  const sdk::Program& program;
  const sdk::Node& node;
  const std::vector<at::Tensor>& variables;
  const std::vector<at::Tensor>& inputs;
  const ForwardMode& mode;
  int64_t node_index;
  int64_t samples;

  // Both are undefined where the node has none there, such as a bias.
  at::Tensor input(size_t position) const {
    return position < inputs.size() ? inputs[position] : at::Tensor();
  }
  at::Tensor variable(size_t position) const {
    return position < node.variables.size() ? variables[node.variables[position]] : at::Tensor();
  }

  c10::IntArrayRef sizes(std::string_view attribute) const {
    const std::span<const int64_t> numbers = node.integers(attribute);
    return {numbers.data(), numbers.size()};
  }

  // Whether that variable, a running statistic, follows the batch.
  bool tracks(size_t position) const {
    const int32_t group = program.variables[node.variables.at(position)].group;
    return !mode.groups.empty() && mode.groups[group].frozen_statistics == 0;
  }
};

// `x` is the first input, if there is one.
using OpFunction = at::Tensor (*)(const Call& call, const at::Tensor& x);
using OpTable = std::map<std::string_view, OpFunction>;

// A view with that many samples.
at::Tensor for_each_sample(const at::Tensor& x, int64_t samples);
// A view with dimensions of size 1 after the batch's, so that it has `dimensions` in all.
at::Tensor with_dimensions(const at::Tensor& x, int64_t dimensions);

// From primitives.cpp.
const OpTable& primitive_functions();
at::Tensor drop(const Call& call, const at::Tensor& x, double probability);
// The nearest multiple of `step` within the levels, or x itself where the step is 0. The gradient
// passes straight through, but with `clips` not where x is out of range.
at::Tensor on_grid(const at::Tensor& x, const at::Tensor& step, int64_t low, int64_t high,
                   bool clips);

// From composites.cpp.
const OpTable& composite_functions();
// A linear layer, in fp8 if that is asked for and suits it.
at::Tensor project(const Call& call, const at::Tensor& x, const at::Tensor& weight,
                   const at::Tensor& bias);

// From attention.cpp.
at::Tensor attention(const Call& call, const at::Tensor& x);
at::Tensor scaled_dot_product_attention(const Call& call, const at::Tensor& query);

}  // namespace trainhost::kit
