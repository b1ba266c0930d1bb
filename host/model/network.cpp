#include "model/network.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "model/rewriting.hpp"

namespace trainhost {
namespace {

void fold_into(const Network& network, const sdk::Node& node, const Affine& affine,
               NetworkCopy& copy) {
  copy.copy(node).attributes["bias"] = std::vector<int64_t>{1};
  std::vector<float> weight = network.variable(node, 0);
  std::vector<float> bias = network.bias_of(node);
  const size_t fan_in = weight.size() / bias.size();
  for (size_t i = 0; i < weight.size(); ++i) weight[i] *= affine.factor[i / fan_in];
  for (size_t i = 0; i < bias.size(); ++i) bias[i] = (bias[i] * affine.factor[i]) + affine.shift[i];
  copy.set_variable(0, std::move(weight));
  if (node.integer("bias") == 0) {
    copy.add_variable("bias", std::move(bias), true, 1);
  } else {
    copy.set_variable(1, std::move(bias));
  }
  if (!node.attributes.contains("weight_bits")) return;
  std::vector<float> steps = network.weights[node.variables.back()];
  for (size_t i = 0; i < steps.size(); ++i) steps[i] *= std::abs(affine.factor[i]);
  copy.set_variable(2, std::move(steps));
}

}  // namespace

std::vector<float> Network::bias_of(const sdk::Node& node) const {
  if (node.integer("bias") != 0) return variable(node, 1);
  return std::vector<float>(program.variables.at(node.variables.at(0)).shape.at(0));
}

SoleUsers sole_users(const sdk::Program& program) {
  SoleUsers users(program.values.size());
  std::vector<int> uses(program.values.size());
  for (const int32_t output : program.outputs) ++uses[output];
  for (const sdk::Node& node : program.nodes) {
    for (const int32_t input : node.inputs) users[input] = ++uses[input] == 1 ? &node : nullptr;
  }
  return users;
}

bool is_product(const sdk::Node& node) {
  return node.op == "conv1d" || node.op == "conv2d" || node.op == "linear";
}

double bank_multiply_adds(const sdk::Program& program, const sdk::Node& bank) {
  return static_cast<double>(sdk::element_count(program.variables[bank.variables[0]].shape)) *
         static_cast<double>(program.input_of(bank).shape.back());
}

bool is_plain_layer(const sdk::Node& node) {
  return node.op == "add" || node.op == "subtract" || node.op == "concat" ||
         node.op == "fake_quantize" || std::ranges::count(layer_ops(), node.op, &Op::name) > 0;
}

void drop_unused(Network& network) {
  sdk::Program& program = network.program;
  prune(program);
  std::vector<sdk::Variable> variables = std::exchange(program.variables, {});
  Weights weights = std::exchange(network.weights, {});
  std::vector<int32_t> places(variables.size(), -1);
  std::map<std::string, int> names;  // how often each was asked for
  for (sdk::Node& node : program.nodes) {
    for (int32_t& index : node.variables) {
      if (places[index] < 0) {
        places[index] = static_cast<int32_t>(program.variables.size());
        std::string& name = program.variables.emplace_back(variables[index]).name;
        while (!names.try_emplace(name, 1).second)
          name = fmt::format("{}:{}", variables[index].name, names[variables[index].name]++);
        network.weights.push_back(std::move(weights[index]));
      }
      index = places[index];
    }
  }
}

NetworkCopy::NetworkCopy(const Network& old) : old_(old), values_(old.program.values.size(), -1) {
  sdk::Program& program = new_.program = old.program;
  program.nodes.clear();
  new_.weights.resize(old.weights.size());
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
  return add(node, node.outputs.at(0));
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

void NetworkCopy::set_variable(size_t position, std::vector<float> values) {
  int32_t& index = new_.program.nodes.back().variables.at(position);
  if (values == old_.weights.at(index)) return;
  std::vector<int32_t>& variants = variants_[index];
  auto same =
      std::ranges::find_if(variants, [&](int32_t each) { return new_.weights[each] == values; });
  if (same == variants.end()) {
    same = variants.insert(same, static_cast<int32_t>(new_.weights.size()));
    new_.program.variables.push_back(old_.program.variables[index]);
    new_.weights.push_back(std::move(values));
  }
  index = *same;
}

Network NetworkCopy::finish() {
  for (std::vector<int32_t>* values : {&new_.program.outputs, &new_.program.loss.inputs}) {
    for (int32_t& value : *values) value = values_[value];
  }
  for (const sdk::Node& node : new_.program.nodes) {
    for (const int32_t index : node.variables) {
      if (index < std::ssize(old_.weights) && new_.weights[index].empty())
        new_.weights[index] = old_.weights[index];
    }
  }
  drop_unused(new_);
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

const sdk::Node* foldable_norm(const sdk::Program& program, const SoleUsers& users,
                               const sdk::Node& node) {
  // A linear layer's outputs are its last dimension, and a batch norm's channels the first.
  if (!is_product(node) || (node.op == "linear" && program.output_of(node).shape.size() > 1))
    return nullptr;
  const sdk::Node* next = users[node.outputs[0]];
  return next != nullptr && next->op == "batch_norm" ? next : nullptr;
}

Network with_affine_norms(const Network& network) {
  NetworkCopy copy(network);
  for (const sdk::Node& node : network.program.nodes) {
    sdk::Node& added = copy.copy(node);
    if (node.op != "batch_norm") continue;
    const Affine affine = batch_norm_affine(network, node);
    added.attributes["eps"] = std::vector<double>{0};
    copy.set_variable(0, affine.factor);
    copy.set_variable(1, affine.shift);
    copy.set_variable(2, std::vector<float>(affine.factor.size(), 0));
    copy.set_variable(3, std::vector<float>(affine.factor.size(), 1));
  }
  return copy.finish();
}

Network folded(const Network& network) {
  const SoleUsers users = sole_users(network.program);
  NetworkCopy copy(network);
  std::set<const sdk::Node*> absorbed;
  for (const sdk::Node& node : network.program.nodes) {
    if (node.op == "dropout" || node.op == "detach" || absorbed.contains(&node)) {
      copy.skip(node);
    } else if (const sdk::Node* norm = foldable_norm(network.program, users, node)) {
      fold_into(network, node, batch_norm_affine(network, *norm), copy);
      absorbed.insert(norm);
    } else {
      copy.copy(node);
    }
  }
  return copy.finish();
}

}  // namespace trainhost
