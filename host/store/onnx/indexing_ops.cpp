// What exporters write for x[positions] and x[positions] = y, where the positions are constants.
#include <trainhost/sdk/primitives.hpp>

#include "store/onnx/call.hpp"

namespace trainhost::onnx_import {
namespace {

int64_t position_within(int64_t position, int64_t size) {
  if (position < -size || position >= size)
    throw TraceError("an axis of {} has no position {}", size, position);
  return position < 0 ? position + size : position;
}

// The last axis of `positions` has the coordinates along x's first axes.
struct Blocks {
  int64_t axes;
  sdk::Shape places{};  // each as one number, with those axes flattened
  sdk::Shape shape{};   // of the blocks together
};

Blocks blocks_at(const Value& x, const Value& positions) {
  Blocks blocks{positions.shape[positions.dim(-1)]};
  if (blocks.axes < 1 || blocks.axes > x.rank())
    throw TraceError("its positions do not suit {}", sdk::describe(x.shape));
  const sdk::Shape all = integers_in(positions);
  for (size_t i = 0; i < all.size(); ++i) {
    const size_t axis = i % blocks.axes;
    if (axis == 0) blocks.places.push_back(0);
    blocks.places.back() =
        (blocks.places.back() * x.shape[axis]) + position_within(all[i], x.shape[axis]);
  }
  blocks.shape.assign(positions.shape.begin(), positions.shape.end() - 1);
  blocks.shape.insert(blocks.shape.end(), x.shape.begin() + blocks.axes, x.shape.end());
  return blocks;
}

Value gather_nd(Call& call) {
  Builder& builder = call.builder;
  const Value& x = call.input(0);
  const Value& positions = call.input(1);
  if (call.integer("batch_dims", 0) != 0) throw TraceError("its batch_dims must be 0");
  if (positions.shape[positions.dim(-1)] == 1)
    return builder.gather(
        x, x.dim(0),
        builder.reshape(positions, {positions.shape.begin(), positions.shape.end() - 1}));
  const Blocks blocks = blocks_at(x, positions);
  const std::span<const int64_t> sizes = x.shape;
  const Value rows = builder.reshape(x, {sdk::element_count(sizes.first(blocks.axes)),
                                         sdk::element_count(sizes.subspan(blocks.axes))});
  return builder.reshape(builder.gather(rows, 0, whole_numbers(blocks.places)), blocks.shape);
}

// A tensor as [samples, each one's elements]. With `dim` -1, it is one sample.
struct BySample : sdk::AroundDim {
  BySample(const Value& x, int64_t dim)
      : AroundDim(dim < 0 ? AroundDim{1, 1, sdk::element_count(x.shape)}
                          : sdk::around_dim(x.shape, x.dim(dim))) {}

  int64_t sample(int64_t element) const { return element / inner % size; }
  int64_t place(int64_t element) const {
    return (element / inner / size * inner) + (element % inner);
  }
};

// Update i goes to x's element target(i). `samples_dim` is where the updates' samples are in x.
Value scatter(Call& call, int64_t samples_dim, const std::function<int64_t(int64_t)>& target) {
  Builder& builder = call.builder;
  const Value& x = call.input(0);
  const Value& updates = call.input(2);
  if (call.text("reduction", "none") != "none") throw TraceError("its reduction must be none");
  if (sdk::element_count(updates.shape) == 0) return x;
  const BySample from(updates, updates.samples.dim);
  const BySample to(
      x, updates.samples.dim < 0 ? -1 : (x.samples.dim < 0 ? samples_dim : x.samples.dim));
  Tensor is_updated = builder.folder.blank(x.shape, {{}, {}, Kind::integer});
  Tensor sources = builder.folder.blank({to.size, to.outer * to.inner}, {{}, {}, Kind::integer});
  if (sdk::element_count(updates.shape) > std::ssize(sources.values))
    throw TraceError("it has more updates than elements");
  for (int64_t i = 0; i < sdk::element_count(updates.shape); ++i) {
    const int64_t element = target(i);
    if (from.sample(i) != to.sample(element)) throw TraceError("it mixes the samples of a batch");
    is_updated.values[element] = 1;
    sources.values[(to.sample(element) * sources.shape[1]) + to.place(element)] =
        static_cast<double>(from.place(i));
  }
  const auto swapped = [&](const Value& y, const sdk::Shape& split, const sdk::Shape& shape) {
    return builder.reshape(builder.permute(builder.reshape(y, split), {1, 0, 2}), shape);
  };
  const Value places =
      builder.for_one_sample(value_of(std::make_shared<Tensor>(std::move(sources))), {0});
  const Value rows =
      swapped(updates, {from.outer, from.size, from.inner}, {from.size, from.outer * from.inner});
  const Value spread =
      swapped(builder.gather(rows, 1, places), {to.size, to.outer, to.inner}, x.shape);
  Value result =
      builder.each("where", {value_of(std::make_shared<Tensor>(std::move(is_updated))), spread, x});
  result.is_integer = x.is_integer;
  return result;
}

Value scatter_nd(Call& call) {
  const Value& x = call.input(0);
  const Value& updates = call.input(2);
  const Blocks blocks = blocks_at(x, call.input(1));
  if (updates.shape != blocks.shape)
    throw TraceError("its updates must be {}", sdk::describe(blocks.shape));
  const int64_t block = sdk::element_count(std::span(x.shape).subspan(blocks.axes));
  const int64_t dim = updates.samples.dim;
  return scatter(call, dim < call.input(1).rank() - 1 ? dim : dim + x.rank() - updates.rank(),
                 [&](int64_t i) { return (blocks.places[i / block] * block) + (i % block); });
}

Value scatter_elements(Call& call) {
  const Value& x = call.input(0);
  const Value& updates = call.input(2);
  const int64_t axis = x.dim(call.integer("axis", 0));
  const sdk::Shape positions = integers_in(call.input(1));
  if (updates.shape != call.input(1).shape || updates.rank() != x.rank())
    throw TraceError("its updates and positions must have one shape, of its input's rank");
  return scatter(call, updates.samples.dim, [&](int64_t i) {
    int64_t element = 0;
    for (int64_t dim = 0; dim < x.rank(); ++dim) {
      const int64_t position = dim == axis ? positions[i] : BySample(updates, dim).sample(i);
      element = (element * x.shape[dim]) + position_within(position, x.shape[dim]);
    }
    return element;
  });
}

}  // namespace

OpTable indexing_ops() {
  return {
      {"GatherND", gather_nd}, {"ScatterND", scatter_nd}, {"ScatterElements", scatter_elements}};
}

}  // namespace trainhost::onnx_import
