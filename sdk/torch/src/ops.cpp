#include "ops.hpp"

#include <trainhost/dropout.h>
#include <trainhost/sdk/quantization.hpp>
#include <trainhost/torch/backends.hpp>
#include <trainhost/torch/precision.hpp>

#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/avg_pool1d.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool1d.h>
#include <ATen/ops/max_pool1d_with_indices.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <ATen/ops/upsample_linear1d.h>
#include <ATen/ops/upsample_nearest1d.h>
#include <ATen/ops/upsample_nearest2d.h>
#include <ATen/ops/where.h>

#include <array>
#include <map>

#include "fp8.hpp"
#include "loss.hpp"
#include "recurrent.hpp"

namespace trainhost::kit {
namespace {

struct Call {
  const sdk::Program& program;
  const sdk::Node& node;
  const std::vector<at::Tensor>& variables;
  const std::vector<at::Tensor>& values;
  const ForwardMode& mode;
  int64_t node_index;

  // Undefined where the op was built without it, such as a bias.
  at::Tensor variable(size_t position) const {
    return position < node.variables.size() ? variables[node.variables[position]] : at::Tensor();
  }
};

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

at::Tensor dropout(const Call& call, const at::Tensor& x) {
  if (call.mode.groups.empty()) return x;
  const double probability = call.node.real("p");
  const at::Tensor& counters = call.mode.counters;
  const at::Tensor places = at::arange(x.size(0), counters.options()).add(counters[0]);
  const at::Tensor keys = mix(places.bitwise_xor(counters[1 + call.node_index]));
  const at::Tensor elements = mix(at::arange(x.numel() / x.size(0), counters.options()));
  const at::Tensor kept = mix(keys.unsqueeze(1).bitwise_xor(elements))
                              .ge(int64_t{th_dropout_threshold(probability)} << 8);
  return x.mul(kept.view(x.sizes())).mul(1 / (1 - probability));
}

// Without cuDNN, so that a recording has the same op, which Inductor knows, on every device.
at::Tensor batch_norm(const Call& call, const at::Tensor& x) {
  const std::span<const ThGroup> groups = call.mode.groups;
  const int32_t group = call.program.variables[call.node.variables.at(2)].group;
  const bool training = !groups.empty() && groups[group].frozen_statistics == 0;
  return at::batch_norm(x, call.variable(0), call.variable(1), call.variable(2), call.variable(3),
                        training, call.node.real("momentum"), call.node.real("eps"),
                        /*cudnn_enabled=*/false);
}

at::Tensor layer_norm(const Call& call, const at::Tensor& x) {
  return at::layer_norm(x, x.size(-1), call.variable(0), call.variable(1), call.node.real("eps"));
}

c10::IntArrayRef sizes(const Call& call, std::string_view attribute) {
  const std::span<const int64_t> numbers = call.node.integers(attribute);
  return {numbers.data(), numbers.size()};
}

// The nearest multiple of `step` within the levels, or x itself where the step is 0. The gradient
// passes straight through, but with `clips` not where x is out of range.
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

at::Tensor fake_quantize(const Call& call, const at::Tensor& x) {
  if (!call.mode.groups.empty()) {
    const at::Tensor range = call.variable(1);
    const at::Tensor peak = x.detach().abs().amax().to(range.scalar_type());
    range.copy_(at::where(range.eq(0), peak, range.lerp(peak, call.node.real("momentum"))));
  }
  const auto [low, high] = sdk::activation_levels(call.node);
  return on_grid(x, call.variable(0), low, high, true);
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
    for (const int64_t extra : sizes(call, "extra_padding")) pads.insert(pads.begin(), {0, extra});
    x = at::constant_pad_nd(x, pads);
  }
  const c10::IntArrayRef stride = sizes(call, "stride");
  const c10::IntArrayRef padding = sizes(call, "padding");
  const c10::IntArrayRef dilation = sizes(call, "dilation");
  const int64_t groups = call.node.integer("groups");
  const auto [weight, bias] = weight_and_bias(call);
  return x.dim() == 3 ? at::conv1d(x, weight, bias, stride, padding, dilation, groups)
                      : at::conv2d(x, weight, bias, stride, padding, dilation, groups);
}

at::Tensor pool(const Call& call, const at::Tensor& x) {
  const c10::IntArrayRef kernel = sizes(call, "kernel_size");
  const c10::IntArrayRef stride = sizes(call, "stride");
  const c10::IntArrayRef padding = sizes(call, "padding");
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
  const c10::IntArrayRef size = sizes(call, "size");
  if (call.node.text("mode") == "nearest") {
    return x.dim() == 3 ? at::upsample_nearest1d(x, size) : at::upsample_nearest2d(x, size);
  }
  return x.dim() == 3 ? at::upsample_linear1d(x, size, /*align_corners=*/false)
                      : at::upsample_bilinear2d(x, size, /*align_corners=*/false);
}

// Replication by hand: its own op changes type under autocast, and only on some devices.
at::Tensor pad(const Call& call, const at::Tensor& x) {
  const c10::IntArrayRef widths = sizes(call, "padding");
  if (call.node.text("mode") == "constant") return at::constant_pad_nd(x, widths);
  const auto edge = [&](int64_t place, int64_t width) {
    std::vector<int64_t> shape = x.sizes().vec();
    shape.back() = width;
    return x.narrow(-1, place, 1).expand(shape);
  };
  return at::cat({edge(0, widths.at(0)), x, edge(x.size(-1) - 1, widths.at(1))}, -1);
}

at::Tensor recurrent(const Call& call, const at::Tensor& x) {
  std::vector<at::Tensor> weights(call.node.variables.size());
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = call.variable(i);
  return run_recurrent(call.node, weights, x, call.mode.may_be_opaque);
}

at::Tensor concat(const Call& call, const at::Tensor& /*first*/) {
  std::vector<at::Tensor> parts(call.node.inputs.size());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = call.values[call.node.inputs[i]];
  return at::cat(parts, 1 + call.node.integer("dim"));
}

at::Tensor subtract(const Call& call, const at::Tensor& x) {
  return x.sub(call.values[call.node.inputs.at(1)]);
}

at::Tensor reshape(const Call& call, const at::Tensor& x) {
  std::vector<int64_t> shape = sizes(call, "shape").vec();
  shape.insert(shape.begin(), x.size(0));
  return x.reshape(shape);
}

at::Tensor leaky_relu(const Call& call, const at::Tensor& x) {
  return at::leaky_relu(x, call.node.real("negative_slope"));
}

at::Tensor elu(const Call& call, const at::Tensor& x) {
  return at::elu(x, call.node.real("alpha"));
}

at::Tensor project(const Call& call, const at::Tensor& x, const at::Tensor& weight,
                   const at::Tensor& bias) {
  return call.mode.fp8 && suits_fp8(weight.sizes()) ? fp8_linear(x, weight, bias)
                                                    : at::linear(x, weight, bias);
}

at::Tensor linear(const Call& call, const at::Tensor& x) {
  const auto [weight, bias] = weight_and_bias(call);
  return project(call, x, weight, bias);
}

// x is [batch, position, feature].
at::Tensor attention(const Call& call, const at::Tensor& x) {
  const std::vector<at::Tensor> parts =  // each [batch, head, position, feature]
      project(call, x, call.variable(0), call.variable(1))
          .view({x.size(0), x.size(1), 3, call.node.integer("num_heads"), -1})
          .permute({2, 0, 3, 1, 4})
          .unbind();
  const at::Tensor mixed = at::scaled_dot_product_attention(parts[0], parts[1], parts[2]);
  return project(call, mixed.transpose(1, 2).reshape(x.sizes()), call.variable(2),
                 call.variable(3));
}

at::Tensor add(const Call& call, const at::Tensor& x) {
  return x.add(call.values[call.node.inputs.at(1)]);
}

at::Tensor position_embedding(const Call& call, const at::Tensor& x) {
  return x.add(call.variable(0));
}

at::Tensor transpose(const Call& /*call*/, const at::Tensor& x) {
  return x.transpose(1, 2).contiguous();
}

struct Op {
  at::Tensor (*run)(const Call&, const at::Tensor&);
  std::vector<std::string_view> attributes;
};

const Op& find_op(const sdk::Node& node) {
  using at::Tensor;
  static const Op convolving{convolution,
                             {"out_channels", "kernel_size", "stride", "padding", "extra_padding",
                              "dilation", "groups", "bias", "weight_bits"}};
  static const Op pooling{pool, {"kernel_size", "stride", "padding"}};
  static const Op recurring{recurrent,
                            {"hidden_size", "num_layers", "bidirectional", "return_sequences"}};
  static const std::map<std::string_view, Op> ops = {
      {"add", {add, {}}},
      {"attention", {attention, {"num_heads"}}},
      {"avg_pool1d", pooling},
      {"avg_pool2d", pooling},
      {"batch_norm", {batch_norm, {"eps", "momentum"}}},
      {"concat", {concat, {"dim"}}},
      {"conv1d", convolving},
      {"conv2d", convolving},
      {"dropout", {dropout, {"p"}}},
      {"elu", {elu, {"alpha"}}},
      {"fake_quantize", {fake_quantize, {"bits", "signed", "momentum"}}},
      {"flatten", {[](const Call&, const Tensor& x) { return x.flatten(1); }, {}}},
      {"gelu", {[](const Call&, const Tensor& x) { return at::gelu(x); }, {}}},
      {"global_avg_pool", {[](const Call&, const Tensor& x) { return x.flatten(2).mean(2); }, {}}},
      {"global_max_pool", {[](const Call&, const Tensor& x) { return x.flatten(2).amax(2); }, {}}},
      {"gru", recurring},
      {"hardswish", {[](const Call&, const Tensor& x) { return at::hardswish(x); }, {}}},
      {"layer_norm", {layer_norm, {"eps"}}},
      {"leaky_relu", {leaky_relu, {"negative_slope"}}},
      {"linear", {linear, {"out_features", "bias", "weight_bits"}}},
      {"lstm", recurring},
      {"max_pool1d", pooling},
      {"max_pool2d", pooling},
      {"pad", {pad, {"padding", "mode"}}},
      {"position_embedding", {position_embedding, {}}},
      {"relu", {[](const Call&, const Tensor& x) { return x.relu(); }, {}}},
      {"relu6", {[](const Call&, const Tensor& x) { return at::hardtanh(x, 0, 6); }, {}}},
      {"reshape", {reshape, {"shape"}}},
      {"sigmoid", {[](const Call&, const Tensor& x) { return x.sigmoid(); }, {}}},
      {"silu", {[](const Call&, const Tensor& x) { return at::silu(x); }, {}}},
      {"softplus", {[](const Call&, const Tensor& x) { return at::softplus(x); }, {}}},
      {"subtract", {subtract, {}}},
      {"tanh", {[](const Call&, const Tensor& x) { return x.tanh(); }, {}}},
      {"transpose", {transpose, {}}},
      {"upsample", {upsample, {"size", "mode"}}},
  };
  const auto found = ops.find(node.op);
  if (found == ops.end()) node.decline("this op is not supported");
  return found->second;
}

}  // namespace

void check_supported(const sdk::Program& program) {
  for (const sdk::Node& node : program.nodes) node.accept_only(find_op(node).attributes);
  check_loss_supported(program.loss);
}

std::vector<int64_t> dropout_counters(const sdk::Program& program, int64_t update,
                                      int64_t first_place) {
  std::vector<int64_t> counters(1 + program.nodes.size(), first_place);
  for (uint32_t node = 0; node < program.nodes.size(); ++node) {
    counters[1 + node] = th_dropout_key(program.seed, update, node);
  }
  return counters;
}

void run_forward(const sdk::Program& program, const std::vector<at::Tensor>& variables,
                 const ForwardMode& mode, std::vector<at::Tensor>& values) {
  std::vector<int> uses(values.size(), mode.keep_values ? 1 : 0);
  for (const int32_t value : program.outputs) ++uses[value];
  for (const int32_t value : program.loss.inputs) ++uses[value];
  for (const sdk::Node& node : program.nodes) {
    for (const int32_t value : node.inputs) ++uses[value];
  }
  for (int64_t index = 0; index < std::ssize(program.nodes); ++index) {
    const sdk::Node& node = program.nodes[index];
    const Call call{program, node, variables, values, mode, index};
    values[node.outputs.at(0)] = find_op(node).run(call, values[node.inputs.at(0)]);
    if (mode.after_node) mode.after_node(index, values[node.outputs[0]]);
    for (const int32_t value : node.inputs) {
      if (--uses[value] == 0) values[value].reset();
    }
  }
}

}  // namespace trainhost::kit
