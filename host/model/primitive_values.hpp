// The primitives in plain loops, for the values that the host computes from weights once.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <span>
#include <vector>

namespace trainhost {

// The output of a primitive that has inputs and no variables, in inference.
std::vector<float> primitive_values(const sdk::Program& program, const sdk::Node& node,
                                    std::span<const std::span<const float>> inputs);

// A `constant` node's elements.
std::vector<float> constant_values(const sdk::Node& node);

// The position that a number names for `gather`, in a dimension of this size.
int64_t gathered_position(float number, int64_t size);

// A permute or a slice: output (i, j...) is the input's element start + i * strides[0] + ...
struct StridedView {
  int64_t start = 0;
  sdk::Shape strides;
};

StridedView strided_view(const sdk::Program& program, const sdk::Node& node);

// For each dimension of a matmul's output, the strides of the first element that it multiplies.
sdk::Shape matmul_strides(const sdk::Program& program, const sdk::Node& node, size_t input);

}  // namespace trainhost
