// The state of a network as it is written, a layer at a time. A layer runs in int8 if its inputs
// are int8 and its output is rounded, and else in floats, which give the same numbers.
#pragma once

#include <trainhost/sdk/quantization.hpp>

#include <optional>
#include <vector>

#include "model/grids.hpp"
#include "outputs/export/tflite/builder.hpp"

namespace trainhost::tflite {

// The levels of a fake_quantize. Those that cannot be negative start at -128.
Element element_of(const Network& network, const sdk::Node& quantizer);

// What an operator takes over from the layers after it.
struct Ending {
  Activation activation = Activation::none;
  Element element{};
};

class Writer : public Builder {
 public:
  // `output_layout` is the one that the network's output will need.
  Writer(const Network& source, Layout output_layout);

  // Gives a value its tensor, with the layer that gives it and those before it left unwritten.
  void start_at(int32_t value, const Value& x);
  // Returns the network's output.
  Value write_all();

  // The rest is for the layers, and is of the current one.
  const sdk::Node& node() const { return *node_; }
  const Shape& out_shape() const { return network.program.output_of(*node_).shape; }
  Shape list(const char* attribute) const {
    return {node_->integers(attribute).begin(), node_->integers(attribute).end()};
  }
  Value input(size_t input = 0) { return value_of(node_->inputs[input]); }
  std::vector<Value> inputs();

  // The levels that the output is rounded to at once, or after a ReLU.
  std::optional<Element> rounding() const;
  // Whether there are such, and integer kernels can get there from multiples of `unit`.
  bool rounds_from(double unit) const;
  // Takes over the ReLU that follows, and in integers the rounding.
  Ending take_ending(bool in_integers);
  // Takes over both, for an operator without a fused activation.
  Element take_rounding();
  // The layout that the layer's output is best given, if any is as cheap as another.
  Layout wanted_layout() const;

  [[noreturn]] void refuse(std::string_view reason, std::string_view remedy) const;

  const Network& network;

 private:
  Value value_of(int32_t value);
  Value write_layer();
  void limit_levels(const sdk::Node& quantizer) { limits_ = sdk::activation_levels(quantizer); }
  Id within_limits(Id tensor);

  SoleUsers users_;
  Layout output_layout_;
  std::vector<const sdk::Node*> sources_;  // these two are by the value
  std::vector<std::optional<Value>> values_;
  std::vector<bool> is_written_;  // by a layer's output
  const sdk::Node* node_ = nullptr;
  int32_t result_ = 0;                 // the output of the last layer that the current one took
  std::optional<sdk::Levels> limits_;  // of that output
};

// Each is empty for a layer that is not of its kind.
std::optional<Value> write_elementwise(Writer& out);
std::optional<Value> write_move(Writer& out);
std::optional<Value> write_product(Writer& out);
std::optional<Value> write_reduction(Writer& out);
std::optional<Value> write_window(Writer& out);

// Whether a composite is written as it is, and not as its steps.
bool has_form(const sdk::Program& program, const sdk::Node& node);

// A product's weights, as [output][the rest], with a bias for each output. Without `steps` they are
// not quantized.
struct Kernel {
  std::vector<float> weights;
  std::vector<float> bias;
  std::vector<float> steps{};
};

Kernel kernel_of(const Network& network, const sdk::Node& node);

// The inputs of a convolution or a FULLY_CONNECTED, and its ending.
struct Product {
  std::vector<Id> inputs;
  Ending ending;
};

// The weights get `shape`, whose dimension `dim` counts the outputs, and is its first or last.
Product prepare_product(Writer& out, Id x, const Kernel& kernel, const Shape& shape, int32_t dim);

}  // namespace trainhost::tflite
