#pragma once

#include <trainhost/sdk/program.hpp>

#include <random>
#include <string>
#include <vector>

namespace trainhost::testing {

// Layers, as YAML, drawn from all that the native backend runs.
class RandomGraph {
 public:
  // A plain one is a chain of ungrouped 1D convolutions, pools and linear layers.
  RandomGraph(std::mt19937& random, int64_t longest, bool plain);

  const sdk::Shape& shape() const { return input_; }
  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  std::string layers();

 private:
  using Layers = std::vector<std::string>;

  // Each takes shape_ from its layers' input to their output.
  void add_any(Layers& layers, int depth);
  void add_pointwise(Layers& layers);
  void add_convolution(Layers& layers);
  void add_pooling(Layers& layers);
  void add_resampling(Layers& layers);
  void add_sequence_layer(Layers& layers);
  void add_branches(Layers& layers, int depth);
  // Layers that give `wanted`, which has as many dimensions.
  void reach(Layers& layers, const sdk::Shape& wanted);

  std::mt19937& random_;
  bool plain_;
  sdk::Shape input_;
  sdk::Shape shape_;
};

}  // namespace trainhost::testing
