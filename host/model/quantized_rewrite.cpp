#include "model/quantized_rewrite.hpp"

#include <trainhost/sdk/quantization.hpp>

#include <algorithm>
#include <cmath>
#include <set>

#include "model/grids.hpp"
#include "model/quantization_steps.hpp"
#include "model/rounding_places.hpp"

namespace trainhost {
namespace {

bool is_never_negative(const sdk::Node& node, const std::vector<bool>& known) {
  static const std::set<std::string> always{"relu",        "relu6",   "sigmoid", "softplus",
                                            "hardsigmoid", "softmax", "exp",     "sqrt",
                                            "abs",         "less"};
  const bool keeps_sign =
      keeps_grid(node) || (mixes_grids(node) && node.op != "subtract" && node.op != "minus");
  return always.contains(node.op) ||
         (keeps_sign && std::ranges::all_of(data_inputs(node),
                                            [&](int32_t value) -> bool { return known[value]; }));
}

// A bias is a 32-bit integer on the device, and stays exact as a float up to this.
constexpr double kHighestBiasLevel = 0x1p23;

void round_layer(const Network& network, const sdk::Node& node, double input_step,
                 NetworkCopy& copy) {
  std::vector<float> weight = network.weights[node.variables.front()];
  std::vector<float> steps = network.weights[node.variables.back()];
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
  copy.set_variable(0, std::move(weight));
  if (node.integer("bias") != 0) copy.set_variable(1, std::move(bias));
  copy.set_variable(node.variables.size() - 1, std::move(steps));
}

}  // namespace

Scheme uniform_scheme(const sdk::Program& program, const QuantizationSettings& config,
                      int64_t weight_bits) {
  Scheme scheme{
      {}, config.activation_bits, config.output_int.value_or(config.task.predicts_labels())};
  for (const sdk::Node& node : program.nodes) {
    if (is_product(node)) scheme.weight_bits[node.name] = weight_bits;
  }
  return scheme;
}

Network with_fake_quantization(const Network& network, const Scheme& scheme) {
  const sdk::Program& program = network.program;
  const std::vector<bool> wanted = wanted_on_grid(program, scheme.rounds_output);
  const SoleUsers users = sole_users(program);
  std::vector<bool> is_on_grid(program.values.size());
  std::vector<bool> is_unsigned(program.values.size());
  NetworkCopy copy(network);
  std::set<std::string> names;
  for (const sdk::Node& node : program.nodes) names.insert(node.name);
  const auto round = [&](int32_t value, std::string name) {
    // A layer may be called `input` too.
    do name += ":quantize";
    while (!names.insert(name).second);
    copy.insert_after(value, std::move(name), "fake_quantize").attributes = {
        {"bits", std::vector{scheme.activation_bits}},
        {"signed", std::vector{int64_t{is_unsigned[value] ? 0 : 1}}},
        {"momentum", std::vector{scheme.momentum}}};
    copy.add_variable("step", {0}, false, 0);
    copy.add_variable("range", {0}, false, 1);
  };
  const auto round_if_wanted = [&](int32_t value, const std::string& name) {
    // After a ReLU, all the levels go to what is left.
    const sdk::Node* next = users[value];
    if (!wanted[value] || is_on_grid[value] || (next != nullptr && next->op == "relu")) return;
    round(value, name);
    is_on_grid[value] = true;
  };
  const auto add_product = [&](const sdk::Node& node) {
    // The other users of a value that must stay exact do not see this layer's rounding of it.
    const int32_t input = node.inputs[0];
    const int32_t unrounded = copy.place_of(input);
    if (!is_on_grid[input]) round(input, node.name + ":input");
    copy.copy(node).attributes["weight_bits"] = std::vector{scheme.weight_bits.at(node.name)};
    copy.add_variable("weight_step",
                      std::vector<float>(program.variables[node.variables[0]].shape[0]), false,
                      node.variables.size());
    copy.place_of(input) = unrounded;
  };
  round_if_wanted(program.inputs[0], "input");
  for (const sdk::Node& node : program.nodes) {
    if (is_product(node)) {
      add_product(node);
    } else {
      copy.copy(node);
    }
    const int32_t output = node.outputs[0];
    is_unsigned[output] = is_never_negative(node, is_unsigned);
    is_on_grid[output] = keeps_grid(node) && is_on_grid[node.inputs[0]];
    round_if_wanted(output, node.name);
  }
  return copy.finish();
}

Network for_deployment(const Network& trained) {
  const Network network = folded(trained);
  const std::vector<const sdk::Node*> grids = grids_of(network.program);
  NetworkCopy copy(network);
  for (const sdk::Node& node : network.program.nodes) {
    copy.copy(node);
    if (is_product(node))
      round_layer(network, node, network.variable(*grids.at(node.inputs[0]), 0)[0], copy);
  }
  return copy.finish();
}

bool is_quantized(const sdk::Program& program) {
  return std::ranges::count(program.nodes, "fake_quantize", &sdk::Node::op) > 0;
}

}  // namespace trainhost
