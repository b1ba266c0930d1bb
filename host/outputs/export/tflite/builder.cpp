#include "outputs/export/tflite/builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

namespace trainhost::tflite {
namespace {

// Names take flash, and an unrolled recurrence has thousands.
constexpr size_t kLongestLayerName = 32;

// The order of a TRANSPOSE that puts a tensor of this shape into the value's order. Empty if a loop
// starts inside one of its dimensions.
std::optional<Shape> transposition(const Shape& shape, const Layout& layout) {
  Shape strides(shape.size(), 1);
  for (size_t dim = shape.size() - 1; dim > 0; --dim) strides[dim - 1] = strides[dim] * shape[dim];
  Shape order;
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (shape[dim] == 1) order.push_back(dim);
  }
  for (const Stretch& loop : layout) {
    if (std::ranges::count(strides, loop.stride) == 0) return std::nullopt;
    for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
      if (shape[dim] > 1 && strides[dim] >= loop.stride && strides[dim] < loop.stride * loop.size)
        order.push_back(dim);
    }
  }
  return order;
}

}  // namespace

Value value_in_order(const Shape& shape, Id tensor, const Shape& order) {
  return {shape, tensor, layout_of(shape, order)};
}

Id Builder::add_tensor(Tensor tensor) {
  const auto id = static_cast<Id>(graph_.tensors.size());
  tensor.name = fmt::format("{:.{}}/{}", layer_, kLongestLayerName, id);
  graph_.tensors.push_back(std::move(tensor));
  return id;
}

Id Builder::add_input(const Shape& shape, const Element& element) {
  return graph_.input = add_tensor({"", shape, element});
}

Graph Builder::finish(Id output) {
  // The runtimes need an operator to write the output.
  if (output == graph_.input || is_constant(output))
    output = map(kReshape, {output, integers(shape_of(output))});
  graph_.output = output;
  graph_.tensors[graph_.input].name = "input";
  graph_.tensors[output].name = "output";
  return pruned(std::move(graph_));
}

Id Builder::op(const Builtin& builtin, const std::vector<Id>& inputs, const Shape& shape,
               const Options& options, const std::optional<Element>& element) {
  const Element own = element.value_or(element_of(inputs[0]));
  const auto [result, is_new] = results_.try_emplace({builtin.code, inputs, shape, options, own});
  if (is_new) {
    result->second = add_tensor({"", shape, own});
    graph_.operators.push_back({&builtin, inputs, result->second, options, layer_});
  }
  return result->second;
}

Id Builder::add_constant(Tensor tensor, std::string_view bytes) {
  auto buffer = buffers_.find(bytes);
  if (buffer == buffers_.end()) {
    const auto index = static_cast<int32_t>(graph_.buffers.size());
    buffer = buffers_.emplace(graph_.buffers.emplace_back(bytes), index).first;
  }
  tensor.buffer = buffer->second;
  const auto [result, is_new] =
      constants_.try_emplace({tensor.buffer, tensor.shape, tensor.element, tensor.channels});
  if (is_new) result->second = add_tensor(std::move(tensor));
  return result->second;
}

Id Builder::integers(const Shape& numbers) {
  return constant({std::ssize(numbers)}, std::vector<int32_t>(numbers.begin(), numbers.end()),
                  {Type::int32});
}

Id Builder::level(const Element& element, int64_t steps) {
  return constant({1}, std::vector{static_cast<int8_t>(element.zero + steps)}, element);
}

std::vector<float> Builder::numbers_of(Id constant) const {
  const std::string& bytes = graph_.buffers.at(graph_.tensors[constant].buffer);
  std::vector<float> numbers(bytes.size() / sizeof(float));
  std::memcpy(numbers.data(), bytes.data(), bytes.size());
  return numbers;
}

Id Builder::floats(Id tensor) {
  return is_int8(tensor) ? op(kDequantize, {tensor}, shape_of(tensor), {}, Element()) : tensor;
}

Id Builder::quantized(Id tensor, const Element& element) {
  if (element_of(tensor) == element) return tensor;
  if (is_int8(tensor) || !is_constant(tensor))
    return op(kQuantize, {tensor}, shape_of(tensor), {}, element);
  std::vector<int8_t> levels;
  for (const float number : numbers_of(tensor)) {
    const float steps = static_cast<float>(element.zero) + std::nearbyint(number / element.scale);
    levels.push_back(static_cast<int8_t>(std::fmin(std::fmax(steps, -128.0F), 127.0F)));
  }
  return constant(shape_of(tensor), levels, element);
}

Id Builder::reshaped(Id tensor, const Shape& shape) {
  if (shape_of(tensor) != shape && unreshaped_.contains(tensor)) tensor = unreshaped_.at(tensor);
  if (shape_of(tensor) == shape) return tensor;
  if (is_constant(tensor))
    return add_constant({"", shape, element_of(tensor)},
                        graph_.buffers[graph_.tensors[tensor].buffer]);
  const Id result = op(kReshape, {tensor, integers(shape)}, shape);
  unreshaped_[result] = tensor;
  return result;
}

Shape Builder::order_of(const Value& x) const {
  Shape order = plain_order(x.shape.size());
  // A dimension of size 1 may be anywhere, and the tensor's shape tells where it saves a RESHAPE.
  for (const Shape& usual : {channels_last(x.shape.size()), order}) {
    if (x.layout == layout_of(x.shape, usual) &&
        shape_of(x.tensor) == tensor_shape(reordered(x.shape, usual)))
      return usual;
  }
  const std::optional<std::vector<Layout>> parts = by_dimension(x.layout, x.shape);
  if (!parts || std::ranges::any_of(*parts, [](const Layout& part) { return part.size() > 1; }))
    return order;
  std::ranges::stable_sort(order, std::greater(), [&](int64_t dim) {
    return x.shape[dim] == 1 ? sdk::element_count(x.shape) : (*parts)[dim][0].stride;
  });
  return order;
}

Value Builder::permuted(const Value& x, const Shape& order) {
  if (order == plain_order(order.size())) return x;
  if (const std::optional<std::vector<Layout>> parts = by_dimension(x.layout, x.shape))
    return {reordered(x.shape, order), x.tensor, joined(*parts, order)};
  return permuted({x.shape, in_plain_order(x), plain_layout(x.shape)}, order);
}

Id Builder::arranged(const Value& x, const Shape& order, const Shape& shape) {
  const Value moved = permuted(x, order);
  return reshaped(in_plain_order(moved), shape.empty() ? tensor_shape(moved.shape) : shape);
}

Id Builder::picked(Id constant, const std::vector<int64_t>& places, const Shape& shape) {
  const std::string& from = graph_.buffers.at(graph_.tensors[constant].buffer);
  const size_t width = from.size() / places.size();
  std::string bytes;
  bytes.reserve(from.size());
  for (const int64_t place : places) bytes.append(from, place * width, width);
  return add_constant({"", shape, element_of(constant)}, bytes);
}

Id Builder::scattered(const Value& x, const Layout& layout, const Shape& shape) {
  const std::vector<int64_t> from = places_of(x.layout);
  const std::vector<int64_t> to = places_of(layout);
  std::vector<int64_t> places(from.size());
  for (size_t i = 0; i < from.size(); ++i) places[to[i]] = from[i];
  return picked(x.tensor, places, shape);
}

Id Builder::transposed(Id tensor, const Shape& order) {
  return op(kTranspose, {tensor, integers(order)}, reordered(shape_of(tensor), order));
}

Id Builder::in_plain_order(const Value& x) {
  if (x.layout.size() <= 1) return x.tensor;
  if (is_constant(x.tensor)) return picked(x.tensor, places_of(x.layout), tensor_shape(x.shape));
  if (const std::optional<Shape> order = transposition(shape_of(x.tensor), x.layout))
    return transposed(x.tensor, *order);
  Layout stored = x.layout;
  std::ranges::sort(stored, std::greater(), &Stretch::stride);
  if (stored.size() <= 4) {
    Shape sizes;
    for (const Stretch& loop : stored) sizes.push_back(loop.size);
    return in_plain_order({x.shape, reshaped(x.tensor, tensor_shape(sizes)), x.layout});
  }
  // Each loop in turn moves to the end, which takes three dimensions however many there are.
  Id tensor = x.tensor;
  for (const Stretch& loop : x.layout) {
    const auto place = std::ranges::find(stored, loop);
    int64_t outer = 1;
    for (auto earlier = stored.begin(); earlier != place; ++earlier) outer *= earlier->size;
    const int64_t inner = sdk::element_count(x.shape) / outer / loop.size;
    if (inner > 1)
      tensor = transposed(reshaped(tensor, {1, outer, loop.size, inner}), {0, 1, 3, 2});
    std::rotate(place, place + 1, stored.end());
  }
  return tensor;
}

}  // namespace trainhost::tflite
