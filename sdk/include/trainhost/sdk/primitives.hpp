// The primitives of docs/ops.md, as the host and every backend read them.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace trainhost::sdk {

struct Primitive {
  std::string_view name;
  size_t inputs;  // the fewest
  std::vector<std::string_view> attributes{};
  bool is_elementwise = false;  // its inputs are broadcast to its output's shape
};

std::span<const Primitive> primitives();
// Null for a composite.
const Primitive* find_primitive(std::string_view op);

// Whether the node has a dropout in it, and so may have the attribute `stream`.
bool draws(const Node& node);
// What th_dropout_key takes as `node`, for the node at this index.
uint32_t dropout_stream(const Program& program, size_t index);

// Whether a gradient flows back through the node.
bool passes_gradient(const Node& node);

// For each value, whether it is the same for every sample, as what is computed from weights is.
std::vector<bool> shared_values(const Program& program);
// Whether a node's output is shared if all of its inputs are.
bool keeps_shared(const Node& node);

// For each of `output`'s dimensions, how many elements of a row-major `input` one step along it
// moves: 0 where the input is broadcast.
Shape broadcast_strides(std::span<const int64_t> input, std::span<const int64_t> output);

// A shape as the elements before one dimension, along it and after it.
struct AroundDim {
  int64_t outer;
  int64_t size;
  int64_t inner;
};

AroundDim around_dim(std::span<const int64_t> shape, int64_t dim);

}  // namespace trainhost::sdk
