// The composites for which ATen has a kernel. sdk/src/support.cpp has their attributes.
#include <ATen/core/grad_mode.h>
#include <ATen/ops/avg_pool1d.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv_transpose1d.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool1d.h>
#include <ATen/ops/max_pool1d_with_indices.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <ATen/ops/upsample_linear1d.h>
#include <ATen/ops/upsample_nearest1d.h>
#include <ATen/ops/upsample_nearest2d.h>
#include <trainhost/sdk/primitives.hpp>
#include <trainhost/sdk/quantization.hpp>
#include <trainhost/torch/precision.hpp>

#include <array>

#include "call.hpp"
#include "fp8.hpp"
#include "recurrent.hpp"

namespace trainhost::kit {
namespace {

// Without cuDNN, so that a recording has the same op, which Inductor knows, on every device.
at::Tensor batch_norm(const Call& call, const at::Tensor& x) {
  return at::batch_norm(for_each_sample(x, call.samples), call.variable(0), call.variable(1),
                        call.variable(2), call.variable(3), call.tracks(2),
                        call.node.real("momentum"), call.node.real("eps"),
                        /*cudnn_enabled=*/false);
}

at::Tensor layer_norm(const Call& call, const at::Tensor& x) {
  return at::layer_norm(x, x.size(-1), call.variable(0), call.variable(1), call.node.real("eps"));
}

// An instance norm has a group for each channel.
at::Tensor group_norm(const Call& call, const at::Tensor& x) {
  const auto [outer, channels, positions] =
      sdk::around_dim(call.program.input_of(call.node).shape, call.node.integer("dim"));
  const auto flat = [](const at::Tensor& part) { return part.defined() ? part.flatten() : part; };
  return at::group_norm(x.reshape({-1, channels, positions}).contiguous(),
                        call.node.integer_or("num_groups", channels), flat(call.variable(0)),
                        flat(call.variable(1)), call.node.real("eps"))
      .view(x.sizes());
}

// Of a convolution or a linear layer.
std::pair<at::Tensor, at::Tensor> weight_and_bias(const Call& call) {
  at::Tensor weight = call.variable(0);
  if (const int64_t high = sdk::highest_weight_level(call.node); high > 0) {
    std::vector<int64_t> by_output(weight.dim(), 1);
    by_output[0] = -1;
    weight = on_grid(weight, call.variable(call.node.variables.size() - 1).view(by_output), -high,
                     high, false);
  }
  return {weight, call.node.integer("bias") != 0 ? call.variable(1) : at::Tensor()};
}

at::Tensor convolution(const Call& call, const at::Tensor& input) {
  at::Tensor x = input;
  if (call.node.attributes.contains("extra_padding")) {
    std::vector<int64_t> pads;  // before and after, from the last dimension back
    for (const int64_t extra : call.sizes("extra_padding")) pads.insert(pads.begin(), {0, extra});
    x = at::constant_pad_nd(x, pads);
  }
  const c10::IntArrayRef stride = call.sizes("stride");
  const c10::IntArrayRef padding = call.sizes("padding");
  const c10::IntArrayRef dilation = call.sizes("dilation");
  const int64_t groups = call.node.integer("groups");
  const auto [weight, bias] = weight_and_bias(call);
  return x.dim() == 3 ? at::conv1d(x, weight, bias, stride, padding, dilation, groups)
                      : at::conv2d(x, weight, bias, stride, padding, dilation, groups);
}

at::Tensor transposed_convolution(const Call& call, const at::Tensor& x) {
  const c10::IntArrayRef stride = call.sizes("stride");
  const c10::IntArrayRef padding = call.sizes("padding");
  const c10::IntArrayRef extra = call.sizes("output_padding");
  const c10::IntArrayRef dilation = call.sizes("dilation");
  const int64_t groups = call.node.integer("groups");
  const at::Tensor weight = call.variable(0);
  const at::Tensor bias = call.variable(1);
  return x.dim() == 3
             ? at::conv_transpose1d(x, weight, bias, stride, padding, extra, groups, dilation)
             : at::conv_transpose2d(x, weight, bias, stride, padding, extra, groups, dilation);
}

at::Tensor pool(const Call& call, const at::Tensor& x) {
  const c10::IntArrayRef kernel = call.sizes("kernel_size");
  const c10::IntArrayRef stride = call.sizes("stride");
  const c10::IntArrayRef padding = call.sizes("padding");
  if (call.node.op.starts_with("max")) {
    // The default is one number, which Inductor's backward pass for a GPU does not take for two.
    static constexpr std::array<int64_t, 2> kNoDilation{1, 1};
    // For an input without a gradient, max_pool1d runs a kernel that a recording cannot see.
    if (x.dim() == 3 && at::GradMode::is_enabled())
      return std::get<0>(at::max_pool1d_with_indices(x, kernel, stride, padding));
    return x.dim() == 3 ? at::max_pool1d(x, kernel, stride, padding)
                        : at::max_pool2d(x, kernel, stride, padding, kNoDilation);
  }
  return x.dim() == 3 ? at::avg_pool1d(x, kernel, stride, padding)
                      : at::avg_pool2d(x, kernel, stride, padding);
}

at::Tensor upsample(const Call& call, const at::Tensor& x) {
  const c10::IntArrayRef size = call.sizes("size");
  if (call.node.text("mode") == "nearest") {
    return x.dim() == 3 ? at::upsample_nearest1d(x, size) : at::upsample_nearest2d(x, size);
  }
  return x.dim() == 3 ? at::upsample_linear1d(x, size, /*align_corners=*/false)
                      : at::upsample_bilinear2d(x, size, /*align_corners=*/false);
}

// Replication by hand: its own op changes type under autocast, and only on some devices.
at::Tensor pad(const Call& call, const at::Tensor& x) {
  const c10::IntArrayRef widths = call.sizes("padding");
  if (call.node.text("mode") == "constant") return at::constant_pad_nd(x, widths);
  const auto edge = [&](int64_t place, int64_t width) {
    std::vector<int64_t> shape = x.sizes().vec();
    shape.back() = width;
    return x.narrow(-1, place, 1).expand(shape);
  };
  return at::cat({edge(0, widths.at(0)), x, edge(x.size(-1) - 1, widths.at(1))}, -1);
}

at::Tensor constant_pad(const Call& call, const at::Tensor& x) {
  // Before and after, from the last dimension back.
  std::vector<int64_t> widths(2 * (x.dim() - 2 - call.node.integer("dim")));
  widths.insert(widths.end(), {call.node.integer("before"), call.node.integer("after")});
  return at::constant_pad_nd(x, widths, call.node.real("value"));
}

at::Tensor mean(const Call& call, const at::Tensor& x) {
  std::vector<int64_t> dims = call.sizes("dims").vec();
  for (int64_t& dim : dims) ++dim;
  return x.mean(dims, true);
}

at::Tensor recurrent(const Call& call, const at::Tensor& x) {
  std::vector<at::Tensor> weights(call.node.variables.size());
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = call.variable(i);
  return run_recurrent(call.node, weights, x, call.mode.may_be_opaque);
}

at::Tensor linear(const Call& call, const at::Tensor& x) {
  const auto [weight, bias] = weight_and_bias(call);
  return project(call, x, weight, bias);
}

}  // namespace

at::Tensor project(const Call& call, const at::Tensor& x, const at::Tensor& weight,
                   const at::Tensor& bias) {
  return call.mode.fp8 && suits_fp8(weight.sizes()) ? fp8_linear(x, weight, bias)
                                                    : at::linear(x, weight, bias);
}

const OpTable& composite_functions() {
  using X = const at::Tensor&;
  static const OpTable table{
      {"add", [](const Call& call, X x) { return x.add(call.inputs.at(1)); }},
      {"attention", attention},
      {"avg_pool1d", pool},
      {"avg_pool2d", pool},
      {"batch_norm", batch_norm},
      {"constant_pad", constant_pad},
      {"conv1d", convolution},
      {"conv2d", convolution},
      {"conv_transpose1d", transposed_convolution},
      {"conv_transpose2d", transposed_convolution},
      {"elu", [](const Call& call, X x) { return at::elu(x, call.node.real("alpha")); }},
      {"flatten", [](const Call&, X x) { return x.flatten(1); }},
      {"gelu", [](const Call&, X x) { return at::gelu(x); }},
      {"global_avg_pool", [](const Call&, X x) { return x.flatten(2).mean(2); }},
      {"global_max_pool", [](const Call&, X x) { return x.flatten(2).amax(2); }},
      {"group_norm", group_norm},
      {"gru", recurrent},
      {"hardswish", [](const Call&, X x) { return at::hardswish(x); }},
      {"instance_norm", group_norm},
      {"layer_norm", layer_norm},
      {"leaky_relu",
       [](const Call& call, X x) { return at::leaky_relu(x, call.node.real("negative_slope")); }},
      {"linear", linear},
      {"lstm", recurrent},
      {"max_pool1d", pool},
      {"max_pool2d", pool},
      {"mean", mean},
      {"pad", pad},
      {"position_embedding", [](const Call& call, X x) { return x.add(call.variable(0)); }},
      {"relu", [](const Call&, X x) { return x.relu(); }},
      {"relu6", [](const Call&, X x) { return at::hardtanh(x, 0, 6); }},
      {"scaled_dot_product_attention", scaled_dot_product_attention},
      {"sigmoid", [](const Call&, X x) { return x.sigmoid(); }},
      {"silu", [](const Call&, X x) { return at::silu(x); }},
      {"softmax", [](const Call& call, X x) { return x.softmax(1 + call.node.integer("dim")); }},
      {"softplus", [](const Call&, X x) { return at::softplus(x); }},
      {"subtract", [](const Call& call, X x) { return x.sub(call.inputs.at(1)); }},
      {"transpose", [](const Call&, X x) { return x.transpose(1, 2).contiguous(); }},
      {"upsample", upsample}};
  return table;
}

}  // namespace trainhost::kit
