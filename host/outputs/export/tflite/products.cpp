// Products with a matrix, and the weights of every product.
#include <algorithm>
#include <cmath>

#include "model/quantization_steps.hpp"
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

// A batch norm that was folded in here may have left a step of 0, or one too fine for the bias.
std::vector<float> usable_steps(const Kernel& kernel, double input_scale) {
  constexpr double kHighestBiasLevel = 0x1p30;
  std::vector<float> steps = kernel.steps;
  for (size_t i = 0; i < steps.size(); ++i) {
    const double least = std::abs(kernel.bias[i]) / input_scale / kHighestBiasLevel;
    steps[i] = std::max(steps[i], static_cast<float>(std::max(least, kLeastStep)));
  }
  return steps;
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

Shape leading_dims(const Shape& shape) {
  return {shape.begin(), shape.end() - 2};
}

// `right` is transposed, as both runtimes want it. Leading dimensions broadcast in three ways at
// most, and BATCH_MATMUL takes as many.
Value multiply_matrices(Writer& out, const Value& left, const Value& right) {
  const int64_t rank = std::ssize(left.shape);
  std::vector batches{leading_dims(left.shape), leading_dims(right.shape),
                      leading_dims(out.out_shape())};
  Shape order = plain_order(rank - 2);
  if (rank > 4) {
    order = grouped_for_broadcast(order, batches);
    batches = merged_for_broadcast(batches, order);
  }
  order.insert(order.end(), {rank - 2, rank - 1});
  const auto with_matrix = [](Shape batch, const Shape& whole) {
    batch.insert(batch.end(), whole.end() - 2, whole.end());
    return batch.size() > 4 ? batch : tensor_shape(batch);
  };
  const Id a = out.floats(out.arranged(left, order, with_matrix(batches[0], left.shape)));
  const Id b = out.floats(out.arranged(right, order, with_matrix(batches[1], right.shape)));
  const Shape shape = with_matrix(batches[2], out.out_shape());
  const Id y = out.op(kBatchMatmul, {a, b}, shape, {false, true});
  return value_in_order(out.out_shape(), out.reshaped(y, tensor_shape(shape)), order);
}

Value write_matmul(Writer& out) {
  std::vector<Value> inputs = out.inputs();
  const int64_t rank = std::ssize(out.out_shape());
  const bool has_all_dims = std::ssize(inputs[0].shape) == rank;
  for (Value& x : inputs) x.shape.insert(x.shape.begin(), rank - x.shape.size(), 1);
  const Value right = out.permuted(inputs[1], with_last(plain_order(rank), rank - 2));
  if (!has_all_dims || !out.is_constant(right.tensor) ||
      sdk::element_count(leading_dims(right.shape)) > 1)
    return multiply_matrices(out, inputs[0], right);
  return write_linear(out, {out.numbers_of(out.arranged(right, plain_order(rank))),
                            std::vector<float>(out.out_shape().back())});
}

}  // namespace

Kernel kernel_of(const Network& network, const sdk::Node& node) {
  Kernel kernel{network.variable(node, 0), network.bias_of(node)};
  if (node.attributes.contains("weight_bits"))
    kernel.steps = network.weights[node.variables.back()];
  return kernel;
}

Product prepare_product(Writer& out, Id x, const Kernel& kernel, const Shape& shape, int32_t dim) {
  const Shape outputs{std::ssize(kernel.bias)};
  const auto in_place = [&](const auto& weights) {
    return dim == 0 ? weights : by_column(weights, kernel.bias.size());
  };
  const float scale = out.element_of(x).scale;
  const std::vector steps = out.is_int8(x) ? usable_steps(kernel, scale) : std::vector<float>();
  std::vector<float> units = steps;
  for (float& unit : units) unit *= scale;
  if (units.empty() || !out.rounds_from(std::ranges::max(units))) {
    return {{out.floats(x), out.constant(shape, in_place(kernel.weights)),
             out.constant(outputs, kernel.bias)},
            out.take_ending(false)};
  }
  const std::vector weights = in_place(levels_of<int8_t>(kernel.weights, steps));
  return {{x, out.constant(shape, weights, {Type::int8}, {steps, dim}),
           out.constant(outputs, levels_of<int32_t>(kernel.bias, units), {Type::int32}, {units})},
          out.take_ending(true)};
}

std::optional<Value> write_product(Writer& out) {
  if (out.node().op == "linear") return write_linear(out, kernel_of(out.network, out.node()));
  if (out.node().op == "matmul") return write_matmul(out);
  return std::nullopt;
}

}  // namespace trainhost::tflite
