// The Builder's operations that only move elements.
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <numeric>

#include "model/primitive_shapes.hpp"
#include "store/onnx/builder.hpp"

namespace trainhost::onnx_import {
namespace {

double size_of(const sdk::Shape& shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(size);
  return count;
}

// Of a tensor of `shape`, in which `before` blocks of elements come before the samples' axis.
Samples find_samples(const sdk::Shape& shape, int64_t before, int64_t batch) {
  for (int64_t dim = 0; dim < std::ssize(shape); before /= shape[dim++]) {
    if (shape[dim] % (before * batch) == 0) return {dim, before};
    if (before % shape[dim] != 0) break;
  }
  throw TraceError("it mixes the samples of a batch, in a shape of {}", sdk::describe(shape));
}

}  // namespace

Value Builder::reshape(const Value& x, const sdk::Shape& shape) {
  if (shape == x.shape) return x;
  if (size_of(shape) != size_of(x.shape) ||
      std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    throw TraceError("{} cannot be reshaped to {}", sdk::describe(x.shape), sdk::describe(shape));
  if (x.known) {
    Known& made = derived[{x.known, sdk::describe(shape)}];
    return value_of(made ? made : made = folder.reshape(*x.known, shape));
  }
  sdk::Shape own = shape;
  Samples samples;
  if (x.samples.dim >= 0) {
    samples = find_samples(shape, sdk::around_dim(x.shape, x.samples.dim).outer * x.samples.outer,
                           batch_);
    own[samples.dim] /= batch_;
  }
  return traced(Tracer::reshape(operand(x), own), samples, x.is_integer);
}

Value Builder::permute(const Value& x, const sdk::Shape& order) {
  sdk::Shape dims(x.shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  if (order.size() != dims.size() || !std::ranges::is_permutation(order, dims))
    throw TraceError("its order must name each axis of {} once", sdk::describe(x.shape));
  if (order == dims) return x;
  if (!x.known) {
    Samples samples = x.samples;
    if (samples.dim >= 0) samples.dim = std::ranges::find(order, samples.dim) - order.begin();
    return traced(tracer.call("permute", {operand(x)}, {{"order", order}}), samples, x.is_integer);
  }
  Known& made = derived[{x.known, "permuted " + sdk::describe(order)}];
  if (made) return value_of(made);
  const sdk::Shape strides = sdk::broadcast_strides(x.shape, x.shape);
  sdk::Shape shape;
  sdk::Shape steps;
  for (const int64_t dim : order) {
    shape.push_back(x.shape[dim]);
    steps.push_back(strides[dim]);
  }
  made = folder.strided(*x.known, shape, steps);
  if (order.size() == 2) derived[{made, "permuted " + sdk::describe(order)}] = x.known;
  return value_of(made);
}

Value Builder::slice(const Value& x, int64_t dim, int64_t start, int64_t length, int64_t step) {
  sdk::Shape shape = x.shape;
  if (length <= 1) step = 1;
  if (std::exchange(shape[dim], length) == length && step == 1) return x;
  if (length == 0)
    return value_of(std::make_shared<Tensor>(folder.blank(shape, {{}, {}, Kind::integer})));
  if (x.known) {
    sdk::Shape strides = sdk::broadcast_strides(x.shape, x.shape);
    const int64_t stride = strides[dim];
    strides[dim] *= step;
    Known& made =
        derived[{x.known, sdk::describe(sdk::Shape{dim, start, length, step}) + " sliced"}];
    return value_of(made ? made : made = folder.strided(*x.known, shape, strides, start * stride));
  }
  Value result = along("slice", x, {dim}, {},
                       {{"dim", one(dim)},
                        {"start", one(std::min(start, start + ((length - 1) * step)))},
                        {"length", one(length)},
                        {"step", one(std::abs(step))}});
  if (step < 0) result = along("flip", result, {dim}, {}, {{"dim", one(dim)}});
  result.is_integer = x.is_integer;
  return result;
}

Value Builder::concat(std::vector<Value> parts, int64_t dim) {
  const Value first = parts.at(0);
  std::erase_if(parts, [](const Value& part) { return part.known && part.known->values.empty(); });
  if (parts.size() < 2) return parts.empty() ? first : parts[0];
  dim = parts[0].dim(dim);
  sdk::Shape shape = parts[0].shape;
  int64_t length = 0;
  std::vector<Known> known;
  for (const Value& part : parts) {
    if (part.rank() == parts[0].rank()) length += shape[dim] = part.shape[dim];
    if (part.shape != shape)
      throw TraceError("{} and {} must agree but for axis {}", sdk::describe(parts[0].shape),
                       sdk::describe(part.shape), dim);
    keep_apart(part, dim);
    if (part.known) known.push_back(part.known);
  }
  shape[dim] = length;
  if (known.size() == parts.size()) return value_of(folder.concat(known, shape, dim));
  const Samples samples = align(parts, std::ssize(shape));
  std::vector<Traced> inputs(parts.size());
  std::ranges::transform(parts, inputs.begin(), [&](const Value& x) { return operand(x); });
  return traced(tracer.call("concat", std::move(inputs), {{"dim", one(dim)}}), samples,
                std::ranges::all_of(parts, &Value::is_integer));
}

Value Builder::gather(const Value& x, int64_t dim, const Value& positions) {
  sdk::Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + dim), positions.shape.begin(), positions.shape.end());
  keep_apart(x, dim);
  Samples samples = x.samples;
  if (samples.dim > dim) samples.dim += positions.rank() - 1;
  Value places = positions;
  if (positions.known) {
    Tensor counted = folder.blank(positions.shape, {{}, {}, Kind::integer});
    sdk::Shape all = integers_in(positions);
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i] < -x.shape[dim] || all[i] >= x.shape[dim])
        throw TraceError("axis {} of {} has no position {}", dim, sdk::describe(x.shape), all[i]);
      counted.values[i] = static_cast<double>(all[i] += all[i] < 0 ? x.shape[dim] : 0);
    }
    if (x.known) return value_of(folder.gather(*x.known, dim, all, shape));
    const auto jumps = [](int64_t position, int64_t next) { return next != position + 1; };
    if (std::ranges::adjacent_find(all, jumps) == all.end())
      return reshape(slice(x, dim, all.empty() ? 0 : all[0], std::ssize(all)), shape);
    places = value_of(std::make_shared<Tensor>(std::move(counted)));
  } else if (positions.samples.dim >= 0) {
    if (samples.dim >= 0)
      throw TraceError("it mixes the samples of a batch, taking each one's positions from all");
    samples = {dim + positions.samples.dim, positions.samples.outer};
  }
  if (samples.dim >= 0) shape[samples.dim] /= batch_;
  const bool is_table = x.known && x.known->is_stored && !x.is_integer && x.rank() == 2 && dim == 0;
  const Traced rows =
      is_table
          ? tracer.call("embedding", {Tracer::reshape(operand(places), {-1}), weight(x, "weight")},
                        {{"num_embeddings", one(x.shape[0])}, {"embedding_dim", one(x.shape[1])}})
          : tracer.call("gather", {operand(x), Tracer::reshape(operand(places), {-1})},
                        {{"dim", one(dim)}});
  return traced(Tracer::reshape(rows, shape), samples, x.is_integer);
}

Value Builder::expand(const Value& x, const sdk::Shape& shape) {
  sdk::Shape whole = broadcast_sizes(x.shape, shape);
  if (size_of(whole) == size_of(x.shape)) return reshape(x, whole);
  if (x.known)
    return value_of(folder.strided(*x.known, whole, sdk::broadcast_strides(x.shape, whole)));
  Samples samples = x.samples;
  if (samples.dim >= 0) whole[samples.dim += std::ssize(whole) - x.rank()] /= batch_;
  check_limits(whole);
  return traced(tracer.call("expand", {operand(x)}, {{"shape", whole}}), samples, x.is_integer);
}

}  // namespace trainhost::onnx_import
