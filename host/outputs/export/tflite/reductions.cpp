// Sums, means and maxima over dimensions, and softmax.
#include <algorithm>

#include "outputs/export/tflite/writer.hpp"

namespace trainhost::tflite {
namespace {

// A reduction's input, the axes that it reduces, and the order in which the rest lie.
struct Reduced {
  Id tensor = 0;
  Shape axes;
  Shape order;
};

Reduced prepare_reduction(Writer& out, const Value& x, const Shape& dims) {
  Shape order = out.order_of(x);
  const int64_t rank = std::ssize(order);
  if (rank > 4) {
    for (const int64_t dim : Shape(order)) {
      if (std::ranges::count(dims, dim) > 0) order = with_last(order, dim);
    }
    const int64_t terms = sdk::element_count(reordered(x.shape, dims));
    const Shape rows{1, 1, sdk::element_count(x.shape) / terms, terms};
    return {out.arranged(x, order, rows), {3}, order};
  }
  Shape axes;
  for (int64_t place = 0; place < rank; ++place) {
    if (std::ranges::count(dims, order[place]) > 0)
      axes.push_back(place + std::ssize(tensor_shape(x.shape)) - rank);
  }
  // Accelerators look for an image's height and width, of which a series has one row.
  if (rank == 2 && axes == Shape{2}) axes = {1, 2};
  return {out.arranged(x, order), axes, order};
}

Value reduce(Writer& out, const Builtin& builtin, const Shape& dims) {
  Value x = out.input();
  auto [tensor, axes, order] = prepare_reduction(out, x, dims);
  Element element = out.element_of(tensor);
  if (&builtin != &kReduceMax) {
    const bool in_integers = out.is_int8(tensor) && out.rounds_from(element.scale);
    element = in_integers ? out.take_rounding() : Element();
    if (!in_integers) tensor = out.floats(tensor);
  }
  // A global pool of an image gives the [1, channels] that a linear layer expects.
  const bool keeps_dims = out.out_shape().size() > 1 || axes != Shape{1, 2};
  Shape shape = out.shape_of(tensor);
  for (const int64_t axis : axes) shape[axis] = 1;
  if (!keeps_dims) shape = {shape[0], shape[3]};
  for (const int64_t dim : dims) x.shape[dim] = 1;
  const Id y = out.op(builtin, {tensor, out.integers(axes)}, shape, {keeps_dims}, element);
  return {out.out_shape(), y, layout_of(x.shape, order)};
}

Value write_softmax(Writer& out) {
  const Value x = out.input();
  const Shape order = with_last(out.order_of(x), out.node().integer("dim"));
  const Id y = out.map(kSoftmax, {out.floats(out.arranged(x, order))}, {1.0F});
  return value_in_order(x.shape, y, order);
}

}  // namespace

std::optional<Value> write_reduction(Writer& out) {
  const std::string& op = out.node().op;
  if (op == "softmax") return write_softmax(out);
  if (op == "sum") return reduce(out, kSum, out.list("dims"));
  if (op == "mean") return reduce(out, kMean, out.list("dims"));
  if (op == "amax") return reduce(out, kReduceMax, out.list("dims"));
  if (!op.starts_with("global_")) return std::nullopt;
  Shape positions = plain_order(out.input().shape.size());
  positions.erase(positions.begin());
  return reduce(out, op == "global_avg_pool" ? kMean : kReduceMax, positions);
}

}  // namespace trainhost::tflite
