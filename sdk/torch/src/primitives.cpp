// The primitives of docs/ops.md.
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/where.h>
#include <trainhost/dropout.h>
#include <trainhost/sdk/primitives.hpp>
#include <trainhost/sdk/quantization.hpp>

#include <algorithm>

#include "call.hpp"

namespace trainhost::kit {
namespace {

// th_mix, in place, on int64 tensors, which every device has. Its constants are taken as signed
// 32-bit numbers, which leaves the low 32 bits the same. So no product overflows, and the sum fits
// the int32 in which Triton counts elements.
at::Tensor mix(at::Tensor x) {
  constexpr int64_t kLow = 0xFFFFFFFF;
  const auto fold = [&](int64_t shift) -> at::Tensor& {
    return x.bitwise_xor_(x.bitwise_right_shift(shift));
  };
  x.add_(static_cast<int32_t>(TH_MIX_INCREMENT)).bitwise_and_(kLow);
  fold(16).mul_(static_cast<int32_t>(TH_MIX_FIRST)).bitwise_and_(kLow);
  fold(15).mul_(static_cast<int32_t>(TH_MIX_SECOND)).bitwise_and_(kLow);
  fold(16);
  return x;
}

at::Tensor fake_quantize(const Call& call, const at::Tensor& x) {
  if (!call.mode.groups.empty()) {
    const at::Tensor range = call.variable(1);
    const at::Tensor peak = x.detach().abs().amax().to(range.scalar_type());
    range.copy_(at::where(range.eq(0), peak, range.lerp(peak, call.node.real("momentum"))));
  }
  const auto [low, high] = sdk::activation_levels(call.node);
  return on_grid(x, call.variable(0), low, high, true);
}

sdk::Shape output_shape(const Call& call, int64_t samples) {
  sdk::Shape shape = call.program.output_of(call.node).shape;
  shape.insert(shape.begin(), samples);
  return shape;
}

// An input with as many dimensions as the output, so that ATen's broadcasting is a sample's.
at::Tensor aligned(const Call& call, size_t position) {
  return with_dimensions(call.inputs.at(position),
                         1 + std::ssize(call.program.output_of(call.node).shape));
}

sdk::Shape after_batch(std::span<const int64_t> dims) {
  sdk::Shape moved(dims.begin(), dims.end());
  for (int64_t& dim : moved) ++dim;
  return moved;
}

// A later node may change a buffer in place, while autograd still needs it as it was.
at::Tensor variable(const Call& call, const at::Tensor& /*none*/) {
  const at::Tensor value = call.variable(0).view(output_shape(call, 1));
  const bool is_parameter = call.program.variables[call.node.variables[0]].is_parameter;
  return is_parameter || call.mode.groups.empty() ? value : value.clone();
}

// A matrix that all samples share goes without its batch dimension, so that they are one product.
at::Tensor matmul(const Call& call, const at::Tensor& x) {
  const at::Tensor& right = call.inputs.at(1);
  if (right.dim() == 3 && right.size(0) == 1) return x.matmul(right.squeeze(0));
  return aligned(call, 0).matmul(aligned(call, 1));
}

at::Tensor convolve(const Call& call, const at::Tensor& input) {
  sdk::Shape padding = call.sizes("padding").vec();
  sdk::Shape uneven;  // before and after, from the last dimension back
  for (size_t axis = 0; axis < padding.size(); ++axis) {
    const int64_t before = padding[axis];
    const int64_t after = call.sizes("padding_end")[axis];
    padding[axis] = std::min(before, after);
    uneven.insert(uneven.begin(), {before - padding[axis], after - padding[axis]});
  }
  const at::Tensor x = std::ranges::max(uneven) > 0 ? at::constant_pad_nd(input, uneven) : input;
  const at::Tensor weight = call.inputs.at(1).squeeze(0);
  const at::Tensor bias = call.inputs.size() > 2 ? call.inputs[2].squeeze(0) : at::Tensor();
  const c10::IntArrayRef stride = call.sizes("stride");
  const c10::IntArrayRef dilation = call.sizes("dilation");
  const int64_t groups = call.node.integer("groups");
  return x.dim() == 3 ? at::conv1d(x, weight, bias, stride, padding, dilation, groups)
                      : at::conv2d(x, weight, bias, stride, padding, dilation, groups);
}

at::Tensor permute(const Call& call, const at::Tensor& x) {
  sdk::Shape order = after_batch(call.node.integers("order"));
  order.insert(order.begin(), 0);
  return x.permute(order);
}

at::Tensor slice(const Call& call, const at::Tensor& x) {
  const int64_t start = call.node.integer("start");
  const int64_t step = call.node.integer("step");
  const int64_t last = start + ((call.node.integer("length") - 1) * step);
  return x.slice(1 + call.node.integer("dim"), start, last + 1, step);
}

at::Tensor concat(const Call& call, const at::Tensor& /*first*/) {
  int64_t samples = 1;
  for (const at::Tensor& part : call.inputs) samples = std::max(samples, part.size(0));
  std::vector<at::Tensor> parts = call.inputs;
  for (at::Tensor& part : parts) part = for_each_sample(part, samples);
  return at::cat(parts, 1 + call.node.integer("dim"));
}

// Every form is a choice of rows from one table. Samples that share their positions lie side by
// side in its rows, and otherwise each has rows of its own.
at::Tensor gather(const Call& call, const at::Tensor& x) {
  const auto [outer, size, inner] =
      sdk::around_dim(call.program.input_of(call.node).shape, call.node.integer("dim"));
  at::Tensor places = call.inputs.at(1).detach().flatten(1);
  places = places.nan_to_num(0).clamp(0, size - 1).to(at::kLong);
  const int64_t tables = places.size(0) == 1 ? 1 : x.size(0);
  if (tables > 1) places = places.add(at::arange(tables, places.options()).mul(size).unsqueeze(1));
  const at::Tensor table =
      x.reshape({tables, -1, size, inner}).transpose(1, 2).reshape({tables * size, -1});
  // On CUDA, index_select adds up its gradient in any order, so that a run would not repeat.
  const at::Tensor rows = x.is_cuda() ? at::embedding(table, places.flatten())
                                      : table.index_select(0, places.flatten());
  return rows.view({places.size(0), places.size(1), -1, inner})
      .transpose(1, 2)
      .reshape(output_shape(call, -1));
}

at::Tensor batch_mean(const Call& call, const at::Tensor& x) {
  at::Tensor running = call.variable(0).view(output_shape(call, 1));
  if (!call.tracks(0)) return running;
  at::Tensor mean = x.mean(0, true);
  const auto count = static_cast<double>(call.node.integer("unbiased_for") * call.samples);
  running.lerp_(mean.detach().mul(count > 1 ? count / (count - 1) : 1), call.node.real("momentum"));
  return mean;
}

}  // namespace

at::Tensor drop(const Call& call, const at::Tensor& x, double probability) {
  if (call.mode.groups.empty()) return x;
  const at::Tensor each = for_each_sample(x, call.samples);
  const at::Tensor& counters = call.mode.counters;
  const at::Tensor places = at::arange(call.samples, counters.options()).add(counters[0]);
  const at::Tensor keys = mix(places.bitwise_xor(counters[1 + call.node_index]));
  const at::Tensor elements = mix(at::arange(x.numel() / x.size(0), counters.options()));
  const at::Tensor kept = mix(keys.unsqueeze(1).bitwise_xor(elements))
                              .ge(int64_t{th_dropout_threshold(probability)} << 8);
  return each.mul(kept.view(each.sizes())).mul(1 / (1 - probability));
}

at::Tensor on_grid(const at::Tensor& x, const at::Tensor& step, int64_t low, int64_t high,
                   bool clips) {
  const at::Tensor value = x.detach();
  const at::Tensor is_off = step.eq(0);
  const at::Tensor levels = value.mul(step.reciprocal().masked_fill(is_off, 0)).round();
  const at::Tensor kept = levels.clamp(low, high);
  at::Tensor rounded = at::where(is_off, value, kept.mul(step));
  if (!x.requires_grad()) return rounded;
  const at::Tensor zero = x.sub(value);
  return rounded.add(clips ? zero.mul(levels.eq(kept)) : zero);
}

const OpTable& primitive_functions() {
  using X = const at::Tensor&;
  static const OpTable table{
      {"variable", variable},
      {"constant", [](const Call& call, X) { return call.mode.constants[call.node_index]; }},
      {"detach", [](const Call&, X x) { return x.detach(); }},
      {"erf", [](const Call&, X x) { return x.erf(); }},
      {"exp", [](const Call&, X x) { return x.exp(); }},
      {"log", [](const Call&, X x) { return x.log(); }},
      {"round", [](const Call&, X x) { return x.detach().round(); }},
      {"sin", [](const Call&, X x) { return x.sin(); }},
      {"sqrt", [](const Call&, X x) { return x.sqrt(); }},
      {"tanh", [](const Call&, X x) { return x.tanh(); }},
      {"plus", [](const Call& call, X) { return aligned(call, 0).add(aligned(call, 1)); }},
      {"minus", [](const Call& call, X) { return aligned(call, 0).sub(aligned(call, 1)); }},
      {"multiply", [](const Call& call, X) { return aligned(call, 0).mul(aligned(call, 1)); }},
      {"divide", [](const Call& call, X) { return aligned(call, 0).div(aligned(call, 1)); }},
      {"less", [](const Call& call,
                  X x) { return aligned(call, 0).lt(aligned(call, 1)).to(x.scalar_type()); }},
      {"where",
       [](const Call& call, X) {
         return at::where(aligned(call, 0).ne(0), aligned(call, 1), aligned(call, 2));
       }},
      {"sum",
       [](const Call& call, X x) { return x.sum(after_batch(call.node.integers("dims")), true); }},
      {"amax",
       [](const Call& call, X x) { return x.amax(after_batch(call.node.integers("dims")), true); }},
      {"matmul", matmul},
      {"convolution", convolve},
      {"reshape", [](const Call& call, X x) { return x.reshape(output_shape(call, x.size(0))); }},
      {"permute", permute},
      {"slice", slice},
      {"concat", concat},
      {"gather", gather},
      {"dropout", [](const Call& call, X x) { return drop(call, x, call.node.real("p")); }},
      {"batch_mean", batch_mean},
      {"fake_quantize", fake_quantize}};
  return table;
}

}  // namespace trainhost::kit
