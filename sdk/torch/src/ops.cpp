#include <trainhost/dropout.h>
#include <trainhost/torch/ops.hpp>

#include <ATen/ops/arange.h>
#include <ATen/ops/avg_pool1d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool1d.h>

#include <map>

namespace trainhost::kit {
namespace {

struct Call {
  const sdk::Program& program;
  const sdk::Node& node;
  const std::vector<at::Tensor>& variables;
  const sdk::Step* step;
  int64_t first_place;
  uint32_t node_index;

  // Undefined where the op was built without it, such as a bias.
  at::Tensor variable(size_t position) const {
    return position < node.variables.size() ? variables[node.variables[position]] : at::Tensor();
  }
};

// th_mix on int64 tensors, which every device has. The multipliers are taken as signed 32-bit
// numbers, so that no product overflows and the low 32 bits stay the same.
at::Tensor mix(const at::Tensor& input) {
  constexpr int64_t kLow = 0xFFFFFFFF;
  const auto round = [&](const at::Tensor& x, int64_t shift, uint32_t multiplier) {
    return x.bitwise_xor(x.bitwise_right_shift(shift))
        .mul(static_cast<int32_t>(multiplier))
        .bitwise_and(kLow);
  };
  at::Tensor x = input.add(int64_t{TH_MIX_INCREMENT}).bitwise_and(kLow);
  x = round(round(x, 16, TH_MIX_FIRST), 15, TH_MIX_SECOND);
  return x.bitwise_xor(x.bitwise_right_shift(16));
}

at::Tensor dropout(const Call& call, const at::Tensor& x) {
  if (call.step == nullptr) return x;
  const double probability = call.node.real("p");
  const int64_t key =
      th_dropout_key(call.program.seed, call.step->settings.update, call.node_index);
  const auto integers = x.options().dtype(at::kLong);
  const at::Tensor places = at::arange(call.first_place, call.first_place + x.size(0), integers);
  const at::Tensor elements = at::arange(x.numel() / x.size(0), integers);
  const at::Tensor bits = mix(mix(places.bitwise_xor(key)).unsqueeze(1).bitwise_xor(mix(elements)));
  const at::Tensor kept =
      bits.bitwise_right_shift(8).ge(int64_t{th_dropout_threshold(probability)});
  return x.mul(kept.view(x.sizes())).mul(1 / (1 - probability));
}

at::Tensor batch_norm(const Call& call, const at::Tensor& x) {
  const int32_t group = call.program.variables[call.node.variables.at(2)].group;
  const bool training = call.step != nullptr && call.step->groups[group].frozen_statistics == 0;
  return at::batch_norm(x, call.variable(0), call.variable(1), call.variable(2), call.variable(3),
                        training, call.node.real("momentum"), call.node.real("eps"),
                        /*cudnn_enabled=*/true);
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

at::Tensor linear(const Call& call, const at::Tensor& x) {
  return at::linear(x, call.variable(0), call.variable(1));
}

struct Op {
  at::Tensor (*run)(const Call&, const at::Tensor&);
  std::vector<std::string_view> attributes;
};

const Op& find_op(const sdk::Node& node) {
  using at::Tensor;
  static const std::map<std::string_view, Op> ops = {
      {"avg_pool1d", {avg_pool1d, {"kernel_size", "stride", "padding"}}},
      {"batch_norm", {batch_norm, {"eps", "momentum"}}},
      {"conv1d",
       {conv1d,
        {"out_channels", "kernel_size", "stride", "padding", "dilation", "groups", "bias"}}},
      {"dropout", {dropout, {"p"}}},
      {"flatten", {[](const Call&, const Tensor& x) { return x.flatten(1); }, {}}},
      {"global_avg_pool", {[](const Call&, const Tensor& x) { return x.flatten(2).mean(2); }, {}}},
      {"linear", {linear, {"out_features", "bias"}}},
      {"max_pool1d", {max_pool1d, {"kernel_size", "stride", "padding"}}},
      {"relu", {[](const Call&, const Tensor& x) { return x.relu(); }, {}}},
      {"sigmoid", {[](const Call&, const Tensor& x) { return x.sigmoid(); }, {}}},
      {"tanh", {[](const Call&, const Tensor& x) { return x.tanh(); }, {}}},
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

void run_forward(const sdk::Program& program, const std::vector<at::Tensor>& variables,
                 const sdk::Step* step, int64_t first_place, std::vector<at::Tensor>& values) {
  for (uint32_t index = 0; index < program.nodes.size(); ++index) {
    const sdk::Node& node = program.nodes[index];
    const Call call{program, node, variables, step, first_place, index};
    values[node.outputs.at(0)] = find_op(node).run(call, values[node.inputs.at(0)]);
  }
}

at::Tensor loss_sum(const sdk::Program& program, const std::vector<at::Tensor>& values) {
  return at::cross_entropy_loss(values[program.loss.inputs.at(0)],
                                values[program.loss.inputs.at(1)], {}, at::Reduction::Sum);
}

}  // namespace trainhost::kit
