// The program of an NPU form as it is put together, a node at a time.
#pragma once

#include <string>
#include <vector>

#include "model/network.hpp"

namespace trainhost {

// The NPU has only images, so a series [channels, length] is [channels, length, 1].
sdk::Shape npu_shape(sdk::Shape shape);

// Values are named by their places in the new program.
class NpuNodes {
 public:
  // Takes the variables and the loss of `old`, and its input in the NPU's shape.
  explicit NpuNodes(const Network& old);

  int32_t input() const { return network_.program.inputs[0]; }
  sdk::Shape shape_of(int32_t value) const { return network_.program.values[value].shape; }
  // The nodes that follow are named after this layer.
  void begin_layer(const std::string& name) { layer_ = name; }

  int32_t add(std::string op, std::vector<int32_t> inputs, sdk::Shape shape,
              sdk::Attributes attributes = {}, std::vector<int32_t> variables = {});
  int32_t add_variable(const sdk::Shape& shape, std::vector<float> values);

  // These keep the shape of x. `op` is plus or multiply, whose `values` have `shape`.
  int32_t apply(std::string op, int32_t x, sdk::Attributes attributes = {});
  int32_t combine(std::string op, int32_t x, const sdk::Shape& shape, std::vector<double> values);
  int32_t clip(int32_t x, int64_t low, int64_t high);
  // These two add no node where it would change nothing.
  int32_t times(int32_t x, double factor);
  int32_t shaped(int32_t x, const sdk::Shape& shape);

  Network finish(int32_t output);

 private:
  const sdk::Program& old_;
  Network network_;
  std::string layer_ = "input";
};

}  // namespace trainhost
