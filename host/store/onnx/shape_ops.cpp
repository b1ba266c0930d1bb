// Constants, and the ops that only move elements.
#include <algorithm>
#include <array>
#include <cmath>

#include "store/onnx/call.hpp"

namespace trainhost::onnx_import {
namespace {

constexpr int64_t kMostTiles = 4096;

Value constant(Call& call) {
  for (const char* name : {"value", "value_float", "value_floats", "value_int", "value_ints"}) {
    if (Value value = call.attribute(name); value.is_given()) return value;
  }
  throw TraceError("only constants of numbers are supported");
}

Value constant_of_shape(Call& call) {
  const Value given = call.attribute("value");
  const Value filler = given.is_given() ? call.builder.reshape(given, {}) : number(0);
  return call.builder.expand(filler, integers_in(call.input(0)));
}

Value range(Call& call) {
  const double start = scalar_in(call.input(0));
  const double step = scalar_in(call.input(2));
  const double count = std::max(std::ceil((scalar_in(call.input(1)) - start) / step), 0.0);
  if (!(count < kMostSampleElements)) throw TraceError("its range has no end");
  Tensor all =
      call.builder.folder.blank({static_cast<int64_t>(count)},
                                {{}, {}, call.input(0).is_integer ? Kind::integer : Kind::real});
  for (size_t i = 0; i < all.values.size(); ++i)
    all.values[i] = start + (static_cast<double>(i) * step);
  return value_of(std::make_shared<Tensor>(std::move(all)));
}

// As Python counts a slice's ends.
int64_t within(int64_t position, int64_t size, int64_t low, int64_t high) {
  return std::min(std::max(position < 0 ? position + size : position, low), high);
}

Value shape(Call& call) {
  const Value& x = call.input(0);
  const int64_t start = within(call.integer("start", 0), x.rank(), 0, x.rank());
  const int64_t end = within(call.integer("end", x.rank()), x.rank(), start, x.rank());
  return whole_numbers({x.shape.begin() + start, x.shape.begin() + end});
}

// PyTorch writes an Identity for a weight that merely has the same numbers as an earlier one.
Value identity(Call& call) {
  const Value& x = call.input(0);
  if (!x.known || !x.known->is_stored) return x;
  Tensor copy = *call.builder.folder.reshape(*x.known, x.shape);
  copy.name = call.node.outputs[0];
  Value result = value_of(std::make_shared<Tensor>(std::move(copy)));
  result.is_integer = x.is_integer;
  return result;
}

Value reshape(Call& call) {
  const Value& x = call.input(0);
  sdk::Shape shape = integers_in(call.input(1));
  const bool copies_zeros = call.integer("allowzero", 0) == 0;
  double rest = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0 && copies_zeros) shape[i] = x.shape[x.dim(static_cast<int64_t>(i))];
    if (shape[i] > 0) rest *= static_cast<double>(shape[i]);
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end())
    *open = static_cast<int64_t>(static_cast<double>(sdk::element_count(x.shape)) / rest);
  return call.builder.reshape(x, shape);
}

Value flatten(Call& call) {
  const Value& x = call.input(0);
  const int64_t axis = call.integer("axis", 1);
  const int64_t dim = axis == x.rank() ? axis : x.dim(axis);
  return call.builder.reshape(x, {sdk::element_count(std::span(x.shape).first(dim)),
                                  sdk::element_count(std::span(x.shape).subspan(dim))});
}

Value squeeze(Call& call) {
  const Value& x = call.input(0);
  const Value axes = call.argument("axes", 1);
  sdk::Shape shape = x.shape;
  if (axes.is_given()) {
    for (const int64_t axis : integers_in(axes)) shape[x.dim(axis)] = -1;
  }
  std::erase(shape, axes.is_given() ? -1 : 1);
  return call.builder.reshape(x, shape);
}

Value unsqueeze(Call& call) {
  const Value& x = call.input(0);
  const sdk::Shape axes = integers_in(call.argument("axes", 1));
  Value result{sdk::Shape(x.shape.size() + axes.size(), -1)};
  for (const int64_t axis : axes) result.shape[result.dim(axis)] = 1;
  auto next = result.shape.begin();
  for (const int64_t size : x.shape) *(next = std::find(next, result.shape.end(), -1)) = size;
  return call.builder.reshape(x, result.shape);
}

Value transpose(Call& call) {
  const Value& x = call.input(0);
  const Value given = call.attribute("perm");
  sdk::Shape order = given.is_given() ? integers_in(given) : dims_from(0, x);
  if (!given.is_given()) std::ranges::reverse(order);
  return call.builder.permute(x, order);
}

Value slice(Call& call) {
  Value x = call.input(0);
  const sdk::Shape starts = integers_in(call.argument("starts", 1));
  const sdk::Shape ends = integers_in(call.argument("ends", 2));
  const Value given = call.argument("axes", 3);
  sdk::Shape axes = given.is_given() ? integers_in(given) : dims_from(0, x);
  if (!given.is_given()) axes.resize(std::min(axes.size(), starts.size()));
  const sdk::Shape steps = call.has(4) ? integers_in(call.input(4)) : sdk::Shape(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size() ||
      axes.size() > kMostDimensions || std::ranges::count(steps, 0) > 0)
    throw TraceError("it needs a start, an end and a step other than 0 for each axis");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t dim = x.dim(axes[i]);
    const int64_t size = x.shape[dim];
    const int64_t back = steps[i] < 0 ? 1 : 0;
    const int64_t start = within(starts[i], size, 0, size - back);
    const int64_t span = (within(ends[i], size, -back, size - back) - start) * (1 - (2 * back));
    x = call.builder.slice(x, dim, start, span <= 0 ? 0 : ((span - 1) / std::abs(steps[i])) + 1,
                           steps[i]);
  }
  return x;
}

Value split(Call& call) {
  const Value& x = call.input(0);
  const int64_t dim = x.dim(call.integer("axis", 0));
  const int64_t count = std::ssize(call.node.outputs);
  call.ignore({"num_outputs"});
  const Value given = call.argument("split", 1);
  const sdk::Shape sizes =
      given.is_given() ? integers_in(given) : sdk::Shape(count, (x.shape[dim] + count - 1) / count);
  int64_t start = 0;
  if (std::ssize(sizes) != count) throw TraceError("it needs a size for each output");
  for (const int64_t size : sizes) {
    const int64_t length = std::min(size, x.shape[dim] - start);
    if (size < 0 || (given.is_given() && length != size))
      throw TraceError("its sizes do not divide axis {} of {}", dim, sdk::describe(x.shape));
    call.more.push_back(call.builder.slice(x, dim, start, length));
    start += length;
  }
  Value first = call.more[0];
  call.more.erase(call.more.begin());
  return first;
}

Value tile(Call& call) {
  Value x = call.input(0);
  const sdk::Shape repeats = integers_in(call.input(1));
  if (std::ssize(repeats) != x.rank()) throw TraceError("it needs a count for each axis");
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if (repeats[dim] < 1 || repeats[dim] > kMostTiles)
      throw TraceError("it may repeat an axis 1 to {} times", kMostTiles);
    x = call.builder.concat(std::vector(repeats[dim], x), dim);
  }
  return x;
}

// [rows, columns], with ones where is_one(row, column).
Value pattern_of_ones(Builder& builder, int64_t rows, int64_t columns, const auto& is_one) {
  Tensor ones = builder.folder.blank({rows, columns}, {{}, {}, Kind::integer});
  for (int64_t i = 0; i < rows * columns; ++i)
    ones.values[i] = is_one(i / columns, i % columns) ? 1 : 0;
  return value_of(std::make_shared<Tensor>(std::move(ones)));
}

Value triangle(Call& call) {
  const Value& x = call.input(0);
  const bool is_upper = call.integer("upper", 1) != 0;
  const double diagonal = call.has(1) ? scalar_in(call.input(1)) : 0;
  const Value kept = pattern_of_ones(call.builder, x.shape[x.dim(-2)], x.shape[x.dim(-1)],
                                     [&](int64_t row, int64_t column) {
                                       const auto offset = static_cast<double>(column - row);
                                       return is_upper ? offset >= diagonal : offset <= diagonal;
                                     });
  Value result = call.builder.each("where", {kept, x, number(0)});
  result.is_integer = x.is_integer;
  return result;
}

// A product with a triangle of ones.
Value cumulative_sum(Call& call) {
  Builder& builder = call.builder;
  const Value& x = call.input(0);
  const int64_t dim = x.dim(integers_in(builder.reshape(call.input(1), {1}))[0]);
  const int64_t sign = call.integer("reverse", 0) != 0 ? -1 : 1;
  const int64_t least = call.integer("exclusive", 0);
  const int64_t size = x.shape[dim];
  const Value ones = pattern_of_ones(
      builder, size, size, [&](int64_t to, int64_t from) { return sign * (to - from) >= least; });
  const Value split = builder.reshape(x, {sdk::element_count(std::span(x.shape).first(dim)), size,
                                          sdk::element_count(std::span(x.shape).subspan(dim + 1))});
  Value result = builder.reshape(builder.matmul(ones, split), x.shape);
  result.is_integer = x.is_integer;
  return result;
}

Translate move_blocks(bool to_space) {
  return [=](Call& call) {
    const Value& x = call.input(0);
    const int64_t block = call.integer("blocksize", 0);
    if (x.rank() != 4 || block < 1 || block > kMostTiles)
      throw TraceError("it needs images, and a blocksize");
    const auto move = [&](const sdk::Shape& split, const sdk::Shape& order,
                          const sdk::Shape& shape) {
      return call.builder.reshape(call.builder.permute(call.builder.reshape(x, split), order),
                                  shape);
    };
    const auto [n, c, h, w] = std::array{x.shape[0], x.shape[1], x.shape[2], x.shape[3]};
    if (!to_space)
      return move({n, c, h / block, block, w / block, block}, {0, 3, 5, 1, 2, 4},
                  {n, c * block * block, h / block, w / block});
    const sdk::Shape shape{n, c / block / block, h * block, w * block};
    return call.text("mode", "DCR") == "DCR"
               ? move({n, block, block, shape[1], h, w}, {0, 3, 4, 1, 5, 2}, shape)
               : move({n, shape[1], block, block, h, w}, {0, 1, 4, 2, 5, 3}, shape);
  };
}

}  // namespace

OpTable shape_ops() {
  return {
      {"Constant", constant},
      {"ConstantOfShape", constant_of_shape},
      {"Range", range},
      {"Shape", shape},
      {"Size",
       [](Call& call) {
         return call.builder.reshape(whole_numbers({sdk::element_count(call.input(0).shape)}), {});
       }},
      {"Identity", identity},
      {"Reshape", reshape},
      {"Flatten", flatten},
      {"Squeeze", squeeze},
      {"Unsqueeze", unsqueeze},
      {"Transpose", transpose},
      {"Slice", slice},
      {"Split", split},
      {"Tile", tile},
      {"Concat",
       [](Call& call) {
         for (size_t i = 0; i == 0 || i < call.inputs.size(); ++i) call.input(i);
         return call.builder.concat(call.inputs, call.integer("axis", 0));
       }},
      {"Gather",
       [](Call& call) {
         return call.builder.gather(call.input(0), call.input(0).dim(call.integer("axis", 0)),
                                    call.input(1));
       }},
      {"Expand",
       [](Call& call) { return call.builder.expand(call.input(0), integers_in(call.input(1))); }},
      {"Trilu", triangle},
      {"CumSum", cumulative_sum},
      {"DepthToSpace", move_blocks(true)},
      {"SpaceToDepth", move_blocks(false)}};
}

}  // namespace trainhost::onnx_import
