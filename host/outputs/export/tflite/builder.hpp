// Adds tensors and operators to a graph. What is asked for twice is added once, and no value's
// tensor has more than the four dimensions that all of TFLite Micro's kernels take.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "outputs/export/tflite/layout.hpp"

namespace trainhost::tflite {

// A program's value, and the tensor that has its elements, in whatever shape.
struct Value {
  Shape shape;
  Id tensor = 0;
  Layout layout;
};

// A value whose tensor holds its dimensions in this order.
Value value_in_order(const Shape& shape, Id tensor, const Shape& order);

class Builder {
 public:
  // Names what is added from now on.
  void start_layer(const std::string& name) { layer_ = name; }
  Id add_input(const Shape& shape, const Element& element);
  Graph finish(Id output);

  Shape shape_of(Id tensor) const { return graph_.tensors[tensor].shape; }
  Element element_of(Id tensor) const { return graph_.tensors[tensor].element; }
  bool is_int8(Id tensor) const { return element_of(tensor).type == Type::int8; }
  bool is_constant(Id tensor) const { return graph_.tensors[tensor].buffer >= 0; }

  // The output's elements are like the first input's, unless `element` is given.
  Id op(const Builtin& builtin, const std::vector<Id>& inputs, const Shape& shape,
        const Options& options = {}, const std::optional<Element>& element = {});
  // An operator whose output has the shape of its first input.
  Id map(const Builtin& builtin, const std::vector<Id>& inputs, const Options& options = {}) {
    return op(builtin, inputs, shape_of(inputs[0]), options);
  }

  template <class Number>
  Id constant(const Shape& shape, const std::vector<Number>& numbers, const Element& element = {},
              const ChannelScales& channels = {}) {
    const auto* start = reinterpret_cast<const char*>(numbers.data());
    return add_constant({"", shape, element, channels}, {start, numbers.size() * sizeof(Number)});
  }
  Id real(double number) { return constant({1}, std::vector{static_cast<float>(number)}); }
  Id integers(const Shape& numbers);
  // One int8 of a tensor's scale, this many steps from its zero.
  Id level(const Element& element, int64_t steps);
  std::vector<float> numbers_of(Id constant) const;

  Id floats(Id tensor);
  // Rounds floats, or levels of another scale.
  Id quantized(Id tensor, const Element& element);
  Id reshaped(Id tensor, const Shape& shape);

  // The order in which the tensor has the value's dimensions, or else the plain one.
  Shape order_of(const Value& x) const;
  Value permuted(const Value& x, const Shape& order);
  // A tensor that has the dimensions in this order, and their tensor_shape unless one is given.
  Id arranged(const Value& x, const Shape& order, const Shape& shape = {});
  // A constant that has the elements of this constant value in another layout.
  Id scattered(const Value& x, const Layout& layout, const Shape& shape);

 private:
  Id add_tensor(Tensor tensor);
  Id add_constant(Tensor tensor, std::string_view bytes);
  Id picked(Id constant, const std::vector<int64_t>& places, const Shape& shape);
  // A tensor of any shape that has the elements in the value's own order.
  Id in_plain_order(const Value& x);
  Id transposed(Id tensor, const Shape& order);

  Graph graph_;
  std::string layer_;
  std::map<std::string_view, int32_t> buffers_;
  std::map<std::tuple<int32_t, Shape, Element, ChannelScales>, Id> constants_;
  std::map<std::tuple<int32_t, std::vector<Id>, Shape, Options, Element>, Id> results_;
  std::map<Id, Id> unreshaped_;  // the input of each RESHAPE, by its output
};

}  // namespace trainhost::tflite
