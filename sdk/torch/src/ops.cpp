#include <trainhost/dropout.h>
#include <trainhost/torch/ops.hpp>
#include <trainhost/torch/precision.hpp>

#include <ATen/ops/arange.h>
#include <ATen/ops/avg_pool1d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool1d.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <map>

#include "fp8.hpp"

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

// th_mix, in place, on int64 tensors, which every device has. The multipliers are taken as signed
// 32-bit numbers, so that no product overflows and the low 32 bits stay the same.
at::Tensor mix(at::Tensor x) {
  constexpr int64_t kLow = 0xFFFFFFFF;
  const auto fold = [&](int64_t shift) -> at::Tensor& {
    return x.bitwise_xor_(x.bitwise_right_shift(shift));
  };
  x.add_(int64_t{TH_MIX_INCREMENT}).bitwise_and_(kLow);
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

at::Tensor conv1d(const Call& call, const at::Tensor& x) {
  const sdk::Node& node = call.node;
  return at::conv1d(x, call.variable(0), call.variable(1), node.integer("stride"),
                    node.integer("padding"), node.integer("dilation"), node.integer("groups"));
}

at::Tensor max_pool1d(const Call& call, const at::Tensor& x) {
  const sdk::Node& node = call.node;
  return at::max_pool1d(x, node.integer("kernel_size"), node.integer("stride"),
                        node.integer("padding"));
}

at::Tensor avg_pool1d(const Call& call, const at::Tensor& x) {
  const sdk::Node& node = call.node;
  return at::avg_pool1d(x, node.integer("kernel_size"), node.integer("stride"),
                        node.integer("padding"));
}

// With the variables at `first` and the one after it.
at::Tensor project(const Call& call, const at::Tensor& x, size_t first) {
  const at::Tensor weight = call.variable(first);
  return call.mode.fp8 && suits_fp8(weight.sizes())
             ? fp8_linear(x, weight, call.variable(first + 1))
             : at::linear(x, weight, call.variable(first + 1));
}

at::Tensor linear(const Call& call, const at::Tensor& x) {
  return project(call, x, 0);
}

// x is [batch, position, feature].
at::Tensor attention(const Call& call, const at::Tensor& x) {
  const std::vector<at::Tensor> parts =  // each [batch, head, position, feature]
      project(call, x, 0)
          .view({x.size(0), x.size(1), 3, call.node.integer("num_heads"), -1})
          .permute({2, 0, 3, 1, 4})
          .unbind();
  const at::Tensor mixed = at::scaled_dot_product_attention(parts[0], parts[1], parts[2]);
  return project(call, mixed.transpose(1, 2).reshape(x.sizes()), 2);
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
  static const std::map<std::string_view, Op> ops = {
      {"add", {add, {}}},
      {"attention", {attention, {"num_heads"}}},
      {"avg_pool1d", {avg_pool1d, {"kernel_size", "stride", "padding"}}},
      {"batch_norm", {batch_norm, {"eps", "momentum"}}},
      {"conv1d",
       {conv1d,
        {"out_channels", "kernel_size", "stride", "padding", "dilation", "groups", "bias"}}},
      {"dropout", {dropout, {"p"}}},
      {"flatten", {[](const Call&, const Tensor& x) { return x.flatten(1); }, {}}},
      {"gelu", {[](const Call&, const Tensor& x) { return at::gelu(x); }, {}}},
      {"global_avg_pool", {[](const Call&, const Tensor& x) { return x.flatten(2).mean(2); }, {}}},
      {"layer_norm", {layer_norm, {"eps"}}},
      {"linear", {linear, {"out_features", "bias"}}},
      {"max_pool1d", {max_pool1d, {"kernel_size", "stride", "padding"}}},
      {"position_embedding", {position_embedding, {}}},
      {"relu", {[](const Call&, const Tensor& x) { return x.relu(); }, {}}},
      {"sigmoid", {[](const Call&, const Tensor& x) { return x.sigmoid(); }, {}}},
      {"tanh", {[](const Call&, const Tensor& x) { return x.tanh(); }, {}}},
      {"transpose", {transpose, {}}},
  };
  const auto found = ops.find(node.op);
  if (found == ops.end()) node.decline("this op is not supported");
  return found->second;
}

}  // namespace

void check_supported(const sdk::Program& program) {
  for (const sdk::Node& node : program.nodes) node.accept_only(find_op(node).attributes);
  if (program.loss.op != "cross_entropy") program.loss.decline("this op is not supported");
  program.loss.accept_only({});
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
    for (const int32_t value : node.inputs) {
      if (--uses[value] == 0) values[value].reset();
    }
  }
}

at::Tensor loss_sum(const sdk::Program& program, const std::vector<at::Tensor>& values) {
  const at::Tensor& logits = values[program.loss.inputs.at(0)];
  return at::cross_entropy_loss(logits.to(c10::promoteTypes(logits.scalar_type(), at::kFloat)),
                                values[program.loss.inputs.at(1)], {}, at::Reduction::Sum);
}

}  // namespace trainhost::kit
