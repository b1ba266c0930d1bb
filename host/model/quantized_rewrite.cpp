#include "model/quantized_rewrite.hpp"

#include <trainhost/sdk/quantization.hpp>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "model/quantization_steps.hpp"

namespace trainhost {
namespace {

// The values that a quantized layer reads, or that lead to one by integer arithmetic alone.
std::vector<bool> wanted_on_grid(const sdk::Program& program, bool rounds_output) {
  std::vector<bool> wanted(program.values.size());
  wanted[program.outputs[0]] = rounds_output;
  for (const sdk::Node& node : std::views::reverse(program.nodes)) {
    if (!is_product(node) && !(wanted[node.outputs[0]] && (keeps_grid(node) || mixes_grids(node))))
      continue;
    for (const int32_t input : node.inputs) wanted[input] = true;
  }
  return wanted;
}

bool is_never_negative(const sdk::Node& node, const std::vector<bool>& known) {
  static const std::set<std::string> always{"relu", "relu6", "sigmoid", "softplus"};
  const bool keeps_sign = keeps_grid(node) || (mixes_grids(node) && node.op != "subtract");
  return always.contains(node.op) ||
         (keeps_sign &&
          std::ranges::all_of(node.inputs, [&](int32_t value) -> bool { return known[value]; }));
}

// A bias is a 32-bit integer on the device, and stays exact as a float up to this.
constexpr double kHighestBiasLevel = 0x1p23;

void round_layer(const sdk::Node& node, double input_step, Network& network) {
  std::vector<float>& weight = network.weights[node.variables.front()];
  std::vector<float>& steps = network.weights[node.variables.back()];
  std::vector<float> bias = network.bias_of(node);
  for (size_t i = 0; i < steps.size(); ++i) {
    // Folding has left an 8-bit step a rounding error away from its power of two.
    if (node.integer("weight_bits") == 8 && steps[i] > 0)
      steps[i] = std::exp2(std::round(std::log2(steps[i])));
    const double least = std::max(std::abs(bias[i]) / input_step / kHighestBiasLevel, kLeastStep);
    if (steps[i] < least) steps[i] = power_of_two_above(least);
    const float unit = static_cast<float>(input_step) * steps[i];
    bias[i] = std::nearbyint(bias[i] / unit) * unit;
  }
  round_to_steps(weight, steps, sdk::highest_weight_level(node));
  if (node.integer("bias") != 0) network.weights[node.variables[1]] = bias;
}

}  // namespace

Scheme uniform_scheme(const sdk::Program& program, const QuantizationSettings& config,
                      int64_t weight_bits) {
  Scheme scheme{{}, config.activation_bits, config.output_int.value_or(config.task.classifies())};
  for (const sdk::Node& node : program.nodes) {
    if (is_product(node)) scheme.weight_bits[node.name] = weight_bits;
  }
  return scheme;
}

bool keeps_grid(const sdk::Node& node) {
  static const std::set<std::string> ops{"max_pool1d", "max_pool2d", "global_max_pool",
                                         "flatten",    "reshape",    "transpose",
                                         "pad",        "dropout",    "relu"};
  return ops.contains(node.op) || (node.op == "upsample" && node.text("mode") == "nearest");
}

bool mixes_grids(const sdk::Node& node) {
  static const std::set<std::string> ops{"avg_pool1d", "avg_pool2d", "global_avg_pool",
                                         "add",        "subtract",   "concat"};
  return ops.contains(node.op);
}

Network with_fake_quantization(const Network& network, const Scheme& scheme) {
  const sdk::Program& program = network.program;
  const std::vector<bool> wanted = wanted_on_grid(program, scheme.rounds_output);
  std::vector<bool> is_on_grid(program.values.size());
  std::vector<bool> is_unsigned(program.values.size());
  NetworkCopy copy(network);
  const auto round_if_wanted = [&](int32_t value, const std::string& name) {
    // After a ReLU, all the levels go to what is left.
    const sdk::Node* next = network.sole_user(value);
    if (!wanted[value] || is_on_grid[value] || (next != nullptr && next->op == "relu")) return;
    copy.insert_after(value, name + ":quantize", "fake_quantize").attributes = {
        {"bits", std::vector{scheme.activation_bits}},
        {"signed", std::vector{int64_t{is_unsigned[value] ? 0 : 1}}},
        {"momentum", std::vector{scheme.momentum}}};
    copy.add_variable("step", {0}, false, 0);
    copy.add_variable("range", {0}, false, 1);
    is_on_grid[value] = true;
  };
  round_if_wanted(program.inputs[0], "input");
  for (const sdk::Node& node : program.nodes) {
    sdk::Node& added = copy.copy(node);
    if (is_product(node)) {
      added.attributes["weight_bits"] = std::vector{scheme.weight_bits.at(node.name)};
      copy.add_variable("weight_step",
                        std::vector<float>(program.variables[node.variables[0]].shape[0]), false,
                        node.variables.size());
    }
    const int32_t output = node.outputs[0];
    is_unsigned[output] = is_never_negative(node, is_unsigned);
    is_on_grid[output] = keeps_grid(node) && is_on_grid[node.inputs[0]];
    round_if_wanted(output, node.name);
  }
  return copy.finish();
}

std::vector<const sdk::Node*> grids_of(const sdk::Program& program) {
  std::vector<const sdk::Node*> grids(program.values.size());
  for (const sdk::Node& node : program.nodes) {
    if (node.op == "fake_quantize") grids[node.outputs[0]] = &node;
    if (keeps_grid(node)) grids[node.outputs[0]] = grids[node.inputs[0]];
  }
  return grids;
}

Rounding rounding_after(const Network& network, const sdk::Node& node) {
  Rounding rounding{nullptr, network.sole_user(node.outputs[0])};
  if (rounding.quantizer != nullptr && rounding.quantizer->op.starts_with("relu"))
    rounding = {rounding.quantizer, network.sole_user(rounding.quantizer->outputs[0])};
  return rounding.quantizer != nullptr && rounding.quantizer->op == "fake_quantize" ? rounding
                                                                                    : Rounding();
}

Network for_deployment(const Network& trained) {
  Network network = folded(trained);
  const std::vector<const sdk::Node*> grids = grids_of(network.program);
  for (const sdk::Node& node : network.program.nodes) {
    if (is_product(node))
      round_layer(node, network.variable(*grids.at(node.inputs[0]), 0)[0], network);
  }
  return network;
}

std::vector<std::string> float_layers(const Network& network) {
  const sdk::Program& program = network.program;
  const std::vector<const sdk::Node*> grids = grids_of(program);
  std::set<const sdk::Node*> whole;
  std::vector<std::string> names;
  for (const sdk::Node& node : program.nodes) {
    const bool has_grids =
        std::ranges::all_of(node.inputs, [&](int32_t value) { return grids[value] != nullptr; });
    const Rounding rounding = rounding_after(network, node);
    if (is_product(node) || (mixes_grids(node) && has_grids && rounding.quantizer != nullptr)) {
      whole.insert(rounding.clamp);
    } else if (grids[node.outputs[0]] == nullptr && !whole.contains(&node) &&
               node.op != "flatten" && node.op != "reshape") {
      names.push_back(node.name + " (" + node.op + ")");
    }
  }
  return names;
}

bool is_quantized(const sdk::Program& program) {
  return std::ranges::count(program.nodes, "fake_quantize", &sdk::Node::op) > 0;
}

}  // namespace trainhost
