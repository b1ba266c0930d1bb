// The layers that only put elements in other places. Levels stay levels through them.
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <span>

#include "model/primitive_values.hpp"
#include "outputs/export/tflite/writer.hpp"

namespace trainhost::tflite {
namespace {

constexpr size_t kMostJoined = 10;  // by one CONCATENATION of TFLite Micro's

// The tensors of an operator that works along one dimension, and leaves the others as they lie.
class Along {
 public:
  Along(const Writer& out, const Value& x)
      : dim_(out.node().integer("dim")), order_(out.order_of(x)), sizes_(out.shape_of(x.tensor)) {
    const Shape stored = reordered(x.shape, order_);
    const int64_t place = std::ranges::find(order_, dim_) - order_.begin();
    const sdk::AroundDim around = sdk::around_dim(stored, place);
    // The tensor keeps its shape if the dimension is one of its own.
    for (axis = 0; axis < std::ssize(sizes_) && around.size > 1; ++axis) {
      const sdk::AroundDim own = sdk::around_dim(sizes_, axis);
      if (own.outer == around.outer && own.size == around.size) return;
    }
    const int64_t rank = std::ssize(stored);
    sizes_ = rank > 4 ? Shape{1, around.outer, around.size, around.inner} : tensor_shape(stored);
    axis = static_cast<int32_t>(rank > 4 ? 2 : place + std::ssize(sizes_) - rank);
  }

  // The tensor's shape for a value that differs from the first in this dimension alone.
  Shape shape_of(const Shape& shape) const {
    Shape sizes = sizes_;
    sizes[axis] = shape[dim_];
    return sizes;
  }
  Id tensor_of(Writer& out, const Value& x) const {
    return out.arranged(x, order_, shape_of(x.shape));
  }
  Value value_of(const Shape& shape, Id tensor) const {
    return value_in_order(shape, tensor, order_);
  }

  int32_t axis = 0;

 private:
  int64_t dim_;
  Shape order_;
  Shape sizes_;
};

Value write_slice(Writer& out) {
  Value x = out.input();
  if (x.shape == out.out_shape()) return x;
  const Along along(out, x);
  const Id from = along.tensor_of(out, x);
  const Shape shape = along.shape_of(out.out_shape());
  Shape starts(shape.size());
  starts[along.axis] = out.node().integer("start");
  const int64_t step = out.node().integer("step");
  if (step == 1 || shape[along.axis] == 1)
    return along.value_of(out.out_shape(),
                          out.op(kSlice, {from, out.integers(starts), out.integers(shape)}, shape));
  Shape ends = shape;
  ends[along.axis] = starts[along.axis] + ((shape[along.axis] - 1) * step) + 1;
  Shape steps(shape.size(), 1);
  steps[along.axis] = step;
  const std::vector inputs{from, out.integers(starts), out.integers(ends), out.integers(steps)};
  return along.value_of(out.out_shape(), out.op(kStridedSlice, inputs, shape));
}

Id concatenated(Writer& out, const std::vector<Id>& parts, int32_t axis) {
  if (parts.size() == 1) return parts[0];
  if (parts.size() > kMostJoined) {
    std::vector<Id> groups;
    for (size_t i = 0; i < parts.size(); i += kMostJoined) {
      const auto group = std::span(parts).subspan(i, std::min(kMostJoined, parts.size() - i));
      groups.push_back(concatenated(out, {group.begin(), group.end()}, axis));
    }
    return concatenated(out, groups, axis);
  }
  Shape shape = out.shape_of(parts[0]);
  shape[axis] = 0;
  for (const Id part : parts) shape[axis] += out.shape_of(part)[axis];
  return out.op(kConcatenation, parts, shape, {axis});
}

// CONCATENATION only copies, so each input is first rounded to the output's levels.
Value write_concat(Writer& out) {
  const std::vector<Value> inputs = out.inputs();
  const Along along(out, *std::ranges::max_element(inputs, {}, [&](const Value& x) {
                      return out.is_constant(x.tensor) ? 0 : sdk::element_count(x.shape);
                    }));
  const bool in_integers = std::ranges::all_of(inputs, [&](const Value& x) {
    return out.is_int8(x.tensor) && out.rounds_from(out.element_of(x.tensor).scale);
  });
  const Element element = in_integers ? out.take_rounding() : Element();
  std::vector<Id> parts;
  for (const Value& x : inputs) {
    const Id part = along.tensor_of(out, x);
    parts.push_back(in_integers ? out.quantized(part, element) : out.floats(part));
  }
  return along.value_of(out.out_shape(), concatenated(out, parts, along.axis));
}

Value write_constant_pad(Writer& out) {
  const Value x = out.input();
  const Along along(out, x);
  const Id from = along.tensor_of(out, x);
  const Shape shape = along.shape_of(out.out_shape());
  Shape widths(2 * shape.size());
  widths[2 * int64_t{along.axis}] = out.node().integer("before");
  widths[(2 * int64_t{along.axis}) + 1] = out.node().integer("after");
  const Id table = out.reshaped(out.integers(widths), {std::ssize(shape), 2});
  const double number = out.node().real("value");
  return along.value_of(
      out.out_shape(),
      number == 0 ? out.op(kPad, {from, table}, shape)
                  : out.op(kPadWithValue, {out.floats(from), table, out.real(number)}, shape));
}

// A list of int32, each within `size`.
Id gathered_positions(Writer& out, const Value& positions, int64_t size) {
  const Shape shape{sdk::element_count(positions.shape)};
  const Id x = out.floats(out.arranged(positions, plain_order(positions.shape.size()), shape));
  if (out.is_constant(x)) {
    Shape known;
    for (const float number : out.numbers_of(x)) known.push_back(gathered_position(number, size));
    return out.integers(known);
  }
  // MAXIMUM might pass a NaN on.
  const Id is_positive = out.op(kLess, {out.real(0), x}, shape, {}, Element{Type::boolean});
  const Id positive = out.op(kSelect, {is_positive, x, out.real(0)}, shape, {}, Element());
  const Id within = out.map(kMinimum, {positive, out.real(static_cast<double>(size - 1))});
  return out.op(kCast, {within}, shape, {}, Element{Type::int32});
}

Value write_gather(Writer& out) {
  const Value x = out.input();
  const Along along(out, x);
  Id table = along.tensor_of(out, x);
  // Rows that are rounded as soon as they are looked up come from a table that is rounded already.
  if (out.is_constant(table) && out.rounding()) table = out.quantized(table, out.take_rounding());
  Shape shape = x.shape;
  int64_t& size = shape[out.node().integer("dim")];
  const Id positions = gathered_positions(out, out.input(1), size);
  size = out.shape_of(positions)[0];
  Value y = along.value_of(
      shape, out.op(kGather, {table, positions}, along.shape_of(shape), {along.axis}));
  y.shape = out.out_shape();
  return y;
}

}  // namespace

std::optional<Value> write_move(Writer& out) {
  const std::string& op = out.node().op;
  if (op == "reshape" || op == "flatten" || op == "dropout" || op == "detach") {
    const Value x = out.input();
    return Value{out.out_shape(), x.tensor, x.layout};
  }
  if (op == "permute") return out.permuted(out.input(), out.list("order"));
  if (op == "slice") return write_slice(out);
  if (op == "concat") return write_concat(out);
  if (op == "constant_pad") return write_constant_pad(out);
  if (op == "gather") return write_gather(out);
  return std::nullopt;
}

}  // namespace trainhost::tflite
