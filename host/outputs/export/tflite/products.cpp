// Products with a matrix, and the weights of every product.
#include <algorithm>
#include <cmath>

#include "outputs/export/tflite/writer.hpp"

namespace trainhost::tflite {
namespace {

// From [row][column] to [column][row].
template <class Number>
std::vector<Number> by_column(const std::vector<Number>& matrix, size_t rows) {
  const size_t columns = matrix.size() / rows;
  std::vector<Number> result(matrix.size());
  for (size_t i = 0; i < matrix.size(); ++i)
    result[((i % columns) * rows) + (i / columns)] = matrix[i];
  return result;
}

template <class Whole>
std::vector<Whole> levels_of(const std::vector<float>& numbers, const std::vector<float>& steps) {
  const size_t row = numbers.size() / steps.size();
  std::vector<Whole> levels(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i)
    levels[i] = static_cast<Whole>(std::lround(numbers[i] / steps[i / row]));
  return levels;
}

// The kernel that reads a vector in one layout, and gives one in another.
Kernel between_layouts(const Kernel& kernel, const Layout& from, const Layout& to) {
  const std::vector<int64_t> columns = places_of(from);
  const std::vector<int64_t> rows = places_of(to);
  Kernel moved = kernel;
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t column = 0; column < columns.size(); ++column) {
      moved.weights[(rows[row] * columns.size()) + columns[column]] =
          kernel.weights[(row * columns.size()) + column];
    }
    moved.bias[rows[row]] = kernel.bias[row];
    if (!kernel.steps.empty()) moved.steps[rows[row]] = kernel.steps[row];
  }
  return moved;
}

// Without `keeps_dims`, it takes all of `x` as one row.
Id fully_connected(Writer& out, Id x, const Kernel& kernel, const Shape& shape, bool keeps_dims) {
  const int64_t outputs = std::ssize(kernel.bias);
  const auto [inputs, ending] =
      prepare_product(out, x, kernel, {outputs, std::ssize(kernel.weights) / outputs}, 0);
  return out.op(kFullyConnected, inputs, shape, {ending.activation, Option(), keeps_dims},
                ending.element);
}

// After a flatten the weights move, and not the elements.
Value write_linear(Writer& out, const Kernel& kernel) {
  const Value x = out.input();
  if (x.shape.size() == 1) {
    const Layout layout = out.wanted_layout();
    const Kernel moved = between_layouts(kernel, x.layout, layout);
    const Id y = fully_connected(out, x.tensor, moved, tensor_shape(out.out_shape()), false);
    return {out.out_shape(), y, layout};
  }
  const Shape order = with_last(out.order_of(x), std::ssize(x.shape) - 1);
  const Shape shape = tensor_shape(reordered(out.out_shape(), order));
  const Id y = fully_connected(out, out.arranged(x, order), kernel, shape, true);
  return value_in_order(out.out_shape(), y, order);
}

// Both runtimes want the second matrix transposed, and would do that themselves.
Value write_matmul(Writer& out) {
  std::vector<Value> inputs = out.inputs();
  const size_t rank = out.out_shape().size();
  for (Value& x : inputs) x.shape.insert(x.shape.begin(), rank - x.shape.size(), 1);
  const Value& left = inputs[0];
  const Value right =
      out.permuted(inputs[1], with_last(plain_order(rank), static_cast<int64_t>(rank) - 2));
  const auto leading = [](const Shape& shape) { return Shape(shape.begin(), shape.end() - 2); };
  if (out.is_constant(right.tensor) && sdk::element_count(leading(right.shape)) == 1 &&
      out.input().shape.size() == rank) {
    return write_linear(out, {out.numbers_of(out.arranged(right, plain_order(rank))),
                              std::vector<float>(out.out_shape().back())});
  }
  std::vector batches{leading(left.shape), leading(right.shape), leading(out.out_shape())};
  if (rank > 4) batches = merged_for_broadcast(batches);
  if (batches[0].size() > 2)
    out.refuse("broadcasts its matrices over more than 2 dimensions",
               "expand an input's leading dimensions to the output's first, or export to C or ONNX");
  const auto shape_of = [&](size_t k, const Shape& whole) {
    batches[k].insert(batches[k].end(), whole.end() - 2, whole.end());
    return tensor_shape(batches[k]);
  };
  const Id a = out.floats(out.arranged(left, plain_order(rank), shape_of(0, left.shape)));
  const Id b = out.floats(out.arranged(right, plain_order(rank), shape_of(1, right.shape)));
  const Id y = out.op(kBatchMatmul, {a, b}, shape_of(2, out.out_shape()), {false, true});
  return value_in_order(out.out_shape(), y, plain_order(rank));
}

}  // namespace

Kernel kernel_of(const Network& network, const sdk::Node& node) {
  Kernel kernel{network.variable(node, 0), network.bias_of(node)};
  if (node.attributes.contains("weight_bits")) kernel.steps = network.weights[node.variables.back()];
  return kernel;
}

Product prepare_product(Writer& out, Id x, const Kernel& kernel, const Shape& shape, int32_t dim) {
  const Shape outputs{std::ssize(kernel.bias)};
  const auto in_place = [&](const auto& weights) {
    return dim == 0 ? weights : by_column(weights, kernel.bias.size());
  };
  std::vector<float> units = kernel.steps;
  for (float& unit : units) unit *= out.element_of(x).scale;
  if (units.empty() || !out.is_int8(x) || !out.rounds_from(std::ranges::max(units))) {
    return {{out.floats(x), out.constant(shape, in_place(kernel.weights)),
             out.constant(outputs, kernel.bias)},
            out.take_ending(false)};
  }
  const std::vector weights = in_place(levels_of<int8_t>(kernel.weights, kernel.steps));
  return {{x, out.constant(shape, weights, {Type::int8}, {kernel.steps, dim}),
           out.constant(outputs, levels_of<int32_t>(kernel.bias, units), {Type::int32}, {units})},
          out.take_ending(true)};
}

std::optional<Value> write_product(Writer& out) {
  if (out.node().op == "linear") return write_linear(out, kernel_of(out.network, out.node()));
  if (out.node().op == "matmul") return write_matmul(out);
  return std::nullopt;
}

}  // namespace trainhost::tflite
