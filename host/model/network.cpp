#include "model/network.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace trainhost {
namespace {

void fold_into(const Network& network, const sdk::Node& node, const Affine& affine,
               NetworkCopy& copy) {
  sdk::Node& layer = copy.copy(node);
  std::vector<float> bias = network.bias_of(node);
  if (node.integer("bias") == 0) copy.add_variable("bias", bias, true, 1);
  layer.attributes["bias"] = std::vector<int64_t>{1};
  std::vector<float>& weight = copy.variable(0);
  const size_t fan_in = weight.size() / bias.size();
  for (size_t i = 0; i < weight.size(); ++i) weight[i] *= affine.factor[i / fan_in];
  for (size_t i = 0; i < bias.size(); ++i) {
    copy.variable(1)[i] = (bias[i] * affine.factor[i]) + affine.shift[i];
    if (node.attributes.contains("weight_bits")) copy.variable(2)[i] *= std::abs(affine.factor[i]);
  }
}

}  // namespace

std::vector<float> Network::bias_of(const sdk::Node& node) const {
  if (node.integer("bias") != 0) return variable(node, 1);
  return std::vector<float>(program.variables.at(node.variables.at(0)).shape.at(0));
}

const sdk::Node* Network::sole_user(int32_t value) const {
  const sdk::Node* user = nullptr;
  int64_t uses = std::ranges::count(program.outputs, value);
  for (const sdk::Node& node : program.nodes) {
    const int64_t own = std::ranges::count(node.inputs, value);
    if (own > 0) user = &node;
    uses += own;
  }
  return uses == 1 ? user : nullptr;
}

bool is_product(const sdk::Node& node) {
  return node.op.starts_with("conv") || node.op == "linear";
}

NetworkCopy::NetworkCopy(const Network& old) : old_(old), values_(old.program.values.size(), -1) {
  sdk::Program& program = new_.program = old.program;
  program.nodes.clear();
  program.variables.clear();
  program.values.clear();
  for (std::vector<int32_t>* ports : {&program.inputs, &program.targets}) {
    for (int32_t& value : *ports) {
      program.values.push_back(old.program.values[value]);
      value = values_[value] = static_cast<int32_t>(program.values.size() - 1);
    }
  }
}

sdk::Node& NetworkCopy::add(sdk::Node node, int32_t old_value) {
  sdk::Program& program = new_.program;
  for (int32_t& input : node.inputs) input = values_[input];
  node.outputs = {values_[old_value] = static_cast<int32_t>(program.values.size())};
  program.values.push_back({node.name + ":output", old_.program.values[old_value].shape});
  return program.nodes.emplace_back(std::move(node));
}

sdk::Node& NetworkCopy::copy(const sdk::Node& node) {
  sdk::Node& added = add(node, node.outputs.at(0));
  for (int32_t& variable : added.variables) {
    new_.program.variables.push_back(old_.program.variables[variable]);
    new_.weights.push_back(old_.weights[variable]);
    variable = static_cast<int32_t>(new_.weights.size() - 1);
  }
  return added;
}

sdk::Node& NetworkCopy::insert_after(int32_t value, std::string name, std::string op) {
  return add({std::move(name), std::move(op), {value}, {}, {}, {}}, value);
}

void NetworkCopy::add_variable(const std::string& leaf, std::vector<float> values,
                               bool is_parameter, size_t position) {
  sdk::Node& node = new_.program.nodes.back();
  node.variables.insert(node.variables.begin() + static_cast<ptrdiff_t>(position),
                        static_cast<int32_t>(new_.weights.size()));
  new_.program.variables.push_back({node.name + "." + leaf, {std::ssize(values)}, is_parameter});
  new_.weights.push_back(std::move(values));
}

std::vector<float>& NetworkCopy::variable(size_t position) {
  return new_.weights.at(new_.program.nodes.back().variables.at(position));
}

Network NetworkCopy::finish() {
  for (std::vector<int32_t>* values : {&new_.program.outputs, &new_.program.loss.inputs}) {
    for (int32_t& value : *values) value = values_[value];
  }
  return std::move(new_);
}

Affine batch_norm_affine(const Network& network, const sdk::Node& node) {
  Affine affine;
  for (size_t i = 0; i < network.variable(node, 0).size(); ++i) {
    const double factor =
        network.variable(node, 0)[i] / std::sqrt(network.variable(node, 3)[i] + node.real("eps"));
    affine.factor.push_back(static_cast<float>(factor));
    affine.shift.push_back(
        static_cast<float>(network.variable(node, 1)[i] - (factor * network.variable(node, 2)[i])));
  }
  return affine;
}

const sdk::Node* foldable_norm(const Network& network, const sdk::Node& node) {
  // A linear layer's outputs are its last dimension, and a batch norm's channels the first.
  if (!is_product(node) ||
      (node.op == "linear" && network.program.output_of(node).shape.size() > 1))
    return nullptr;
  const sdk::Node* next = network.sole_user(node.outputs[0]);
  return next != nullptr && next->op == "batch_norm" ? next : nullptr;
}

Network with_affine_norms(Network network) {
  for (sdk::Node& node : network.program.nodes) {
    if (node.op != "batch_norm") continue;
    Affine affine = batch_norm_affine(network, node);
    std::ranges::fill(network.weights[node.variables[2]], 0.0F);
    std::ranges::fill(network.weights[node.variables[3]], 1.0F);
    network.weights[node.variables[0]] = std::move(affine.factor);
    network.weights[node.variables[1]] = std::move(affine.shift);
    node.attributes["eps"] = std::vector<double>{0};
  }
  return network;
}

Network folded(const Network& network) {
  NetworkCopy copy(network);
  std::set<const sdk::Node*> absorbed;
  for (const sdk::Node& node : network.program.nodes) {
    if (node.op == "dropout" || absorbed.contains(&node)) {
      copy.skip(node);
    } else if (const sdk::Node* norm = foldable_norm(network, node)) {
      fold_into(network, node, batch_norm_affine(network, *norm), copy);
      absorbed.insert(norm);
    } else {
      copy.copy(node);
    }
  }
  return copy.finish();
}

}  // namespace trainhost
