// The levels that fake quantization rounds to, as the host and every backend read them.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <cstdint>

namespace trainhost::sdk {

struct Levels {
  int64_t low = 0;
  int64_t high = 0;
};

// Of a fake_quantize node: 0 to 255, or -128 to 127.
inline Levels activation_levels(const Node& node) {
  const int64_t count = int64_t{1} << node.integer("bits");
  return node.integer("signed") != 0 ? Levels{-count / 2, (count / 2) - 1} : Levels{0, count - 1};
}

// 127, 7 or 1.
inline int64_t highest_weight_level(int64_t bits) {
  return (int64_t{1} << (bits - 1)) - 1;
}

// Of a convolution or a linear layer; 0 if its weights are not quantized.
inline int64_t highest_weight_level(const Node& node) {
  return highest_weight_level(node.integer_or("weight_bits", 1));
}

}  // namespace trainhost::sdk
