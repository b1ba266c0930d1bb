#include "model/fixed_values.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "model/grids.hpp"
#include "model/primitive_values.hpp"
#include "model/quantized_rewrite.hpp"
#include "model/rewriting.hpp"

namespace trainhost {
namespace {

// What a fixed value is computed from.
struct Ancestry {
  bool has_variable = false;
  bool has_parameter = false;
  bool has_constraint = false;  // a frozen parameter, a buffer, or a constant such as a mask
  int32_t group = 0;            // of a parameter
};

// Computes the fixed values of a network in which primitives alone give them.
class Fixer {
 public:
  // With `prepares_layers`, weights take the forms in which `raised` finds them.
  Fixer(Network& network, bool prepares_layers)
      : prepares_layers_(prepares_layers),
        network_(network),
        program_(network.program),
        is_fixed_(fixed_values(program_)),
        old_(std::exchange(program_.nodes, {})),
        known_(program_.values.size()),
        same_(program_.values.size()) {
    std::iota(same_.begin(), same_.end(), 0);
  }

  void run() {
    for (sdk::Node& node : old_) {
      for (int32_t& input : node.inputs) input = same_[input];
      if (is_fixed_[node.outputs[0]]) {
        learn(node);
      } else if (!changes_nothing(node)) {
        add_user(node);
      }
    }
    for (std::vector<int32_t>* ends : {&program_.outputs, &program_.loss.inputs}) {
      for (int32_t& value : *ends)
        value = is_fixed_[value] ? held(same_[value], Use::any, "output") : same_[value];
    }
  }

 private:
  // A layer's weights must be parameters, and a linear layer's are the transpose of a matmul's.
  enum class Use : uint8_t { any, weight, bias, kernel, transposed };

  struct Known {
    const sdk::Node* node = nullptr;
    Ancestry ancestry;
    std::vector<float> numbers;  // none for a variable, or if only shapes are wanted
  };

  const sdk::Shape& shape_of(int32_t value) const { return program_.values[value].shape; }

  std::span<const float> numbers_of(int32_t value) {
    Known& known = known_[value];
    if (!known.node->variables.empty()) return network_.weights[known.node->variables[0]];
    if (known.node->op == "constant" && known.numbers.empty())
      known.numbers = constant_values(*known.node);
    return known.numbers;
  }

  Ancestry ancestry_of(const sdk::Node& node) const {
    if (!node.variables.empty()) {
      const sdk::Variable& own = program_.variables[node.variables[0]];
      return {true, own.is_parameter, own.is_frozen || !own.is_parameter, own.group};
    }
    Ancestry all{.has_constraint = node.op == "constant" && node.reals("values").size() > 1};
    for (const int32_t input : data_inputs(node)) {
      const Ancestry& own = known_[input].ancestry;
      all.has_parameter = all.has_parameter || own.has_parameter;
      // A join with a constant pads a weight with numbers that must stay.
      all.has_constraint = all.has_constraint || own.has_constraint || node.op == "detach" ||
                           (node.op == "concat" && !own.has_parameter);
      if (own.has_parameter) all.group = own.group;
    }
    all.has_variable = std::ranges::any_of(
        node.inputs, [&](int32_t input) { return known_[input].ancestry.has_variable; });
    return all;
  }

  // Each step of an unrolled recurrence asks for the same weight, which is computed once.
  void learn(const sdk::Node& node) {
    const int32_t output = node.outputs[0];
    const auto [earlier, is_new] =
        computed_.try_emplace({node.op, node.inputs, node.variables, node.attributes}, output);
    same_[output] = earlier->second;
    if (!is_new) return;
    known_[output] = {&node, ancestry_of(node), {}};
    if (node.inputs.empty()) program_.nodes.push_back(node);
    if (node.inputs.empty() || node.op == "batch_mean") return;
    std::vector<std::span<const float>> inputs;
    inputs.reserve(node.inputs.size());
    for (const int32_t input : node.inputs) inputs.push_back(numbers_of(input));
    if (std::ranges::none_of(inputs, &std::span<const float>::empty))
      known_[output].numbers = primitive_values(program_, node, inputs);
  }

  // The one number that fills a value, whatever the weights are.
  std::optional<float> filling_of(int32_t value) {
    if (!is_fixed_[value] || known_[value].ancestry.has_variable) return std::nullopt;
    const sdk::Node& node = *known_[value].node;
    if (node.op == "constant" && node.reals("values").size() == 1) return node.reals("values")[0];
    const std::span<const float> numbers = numbers_of(value);
    if (std::ranges::count(numbers, numbers[0]) < std::ssize(numbers)) return std::nullopt;
    return finite(numbers[0]);
  }

  static float finite(float number) {
    return std::isinf(number) ? std::copysign(static_cast<float>(kHuge), number) : number;
  }

  // A dropout of whole channels leaves a product with ones.
  bool changes_nothing(const sdk::Node& node) {
    if (node.op != "multiply" || shape_of(node.inputs[0]) != shape_of(node.outputs[0]) ||
        filling_of(node.inputs[1]) != 1)
      return false;
    same_[node.outputs[0]] = node.inputs[0];
    return true;
  }

  bool is_fixed_matrix(int32_t value, int32_t other) const {
    const sdk::Shape& shape = shape_of(value);
    return is_fixed_[value] && shape.size() <= shape_of(other).size() &&
           sdk::around_dim(shape, std::ssize(shape) - 2).outer == 1;
  }

  // How a product takes its inputs, once it has the form that is nearest to a layer's.
  std::vector<Use> prepare_layer(sdk::Node& node) const {
    std::vector<int32_t>& inputs = node.inputs;
    std::vector<Use> uses(inputs.size(), Use::any);
    if (node.op == "convolution") {
      uses = {Use::any, Use::weight, Use::bias};
    } else if (node.op == "matmul" && is_fixed_matrix(inputs[1], inputs[0])) {
      uses[1] = Use::transposed;
    } else if (node.op == "matmul" && is_fixed_matrix(inputs[0], inputs[1]) &&
               shape_of(inputs[1]).size() == 2) {
      // A matrix on the left mixes channels, as a kernel of one position does.
      std::swap(inputs[0], inputs[1]);
      uses[1] = Use::kernel;
      node.op = "convolution";
      for (const char* name : {"stride", "dilation", "groups"})
        node.attributes[name] = sdk::Shape{1};
      for (const char* name : {"padding", "padding_end"}) node.attributes[name] = sdk::Shape{0};
    }
    return uses;
  }

  void add_user(sdk::Node node) {
    std::vector<int32_t>& inputs = node.inputs;
    const std::vector<Use> uses =
        prepares_layers_ ? prepare_layer(node) : std::vector(inputs.size(), Use::any);
    const std::string layer = node.name.substr(0, node.name.find(':'));
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (is_fixed_[inputs[k]]) inputs[k] = held(inputs[k], uses[k], layer);
    }
    program_.nodes.push_back(std::move(node));
  }

  bool is_parameter(int32_t value) const {
    return known_[value].node->op == "variable" && known_[value].ancestry.has_parameter;
  }

  // The value that a node reads in place of a fixed one.
  int32_t held(int32_t value, Use use, const std::string& layer) {
    const sdk::Node& node = *known_[value].node;
    if (use == Use::any ? node.inputs.empty()
                        : (use == Use::weight || use == Use::bias) && is_parameter(value))
      return value;
    const auto [place, is_new] = held_.try_emplace({value, use});
    if (!is_new) return place->second;
    sdk::Shape shape = shape_of(value);
    if (const std::optional<float> filling = use == Use::any ? filling_of(value) : std::nullopt) {
      const sdk::Attributes attributes{{"shape", shape}, {"values", std::vector<double>{*filling}}};
      return place->second = add({node.name, "constant", {}, {}, {}, attributes}, shape);
    }
    if (use == Use::kernel) shape.push_back(1);
    if (use != Use::transposed) {
      const std::span<const float> numbers = numbers_of(value);
      return place->second =
                 add_variable(value, use, layer, shape, {numbers.begin(), numbers.end()});
    }
    shape.erase(shape.begin(), shape.end() - 2);
    const bool is_at_hand =
        node.op == "permute" && shape_of(value) == shape && is_parameter(node.inputs[0]);
    const int32_t weight = is_at_hand ? node.inputs[0]
                                      : add_variable(value, use, layer, {shape[1], shape[0]},
                                                     transposed(numbers_of(value), shape[1]));
    const sdk::Attributes swap{{"order", sdk::Shape{1, 0}}};
    return place->second = add({node.name + ":permute", "permute", {weight}, {}, {}, swap}, shape);
  }

  static std::vector<float> transposed(std::span<const float> matrix, size_t columns) {
    std::vector<float> result(matrix.size());
    for (size_t i = 0; i < matrix.size(); ++i)
      result[(i % columns * (matrix.size() / columns)) + (i / columns)] = matrix[i];
    return result;
  }

  int32_t add_variable(int32_t value, Use use, const std::string& layer, const sdk::Shape& shape,
                       std::vector<float> numbers) {
    const Ancestry& ancestry = known_[value].ancestry;
    const bool is_parameter = ancestry.has_parameter || use != Use::any;
    const std::string name =
        layer + (use == Use::any ? ".operand" : (use == Use::bias ? ".bias" : ".weight"));
    const auto index = static_cast<int32_t>(program_.variables.size());
    program_.variables.push_back(
        {name, shape, is_parameter, ancestry.group,
         is_parameter && (ancestry.has_constraint || !ancestry.has_parameter)});
    for (float& number : numbers) number = finite(number);
    network_.weights.push_back(std::move(numbers));
    return add({layer + ":variable", "variable", {}, {}, {index}, {}}, shape);
  }

  int32_t add(sdk::Node node, const sdk::Shape& shape) {
    node.name += fmt::format(":{}", program_.values.size());  // which no other has
    node.outputs = {static_cast<int32_t>(program_.values.size())};
    program_.values.push_back({node.name + ":output", shape});
    return program_.nodes.emplace_back(std::move(node)).outputs[0];
  }

  bool prepares_layers_;
  Network& network_;
  sdk::Program& program_;
  std::vector<bool> is_fixed_;  // by the old value, as known_ and same_ are
  std::vector<sdk::Node> old_;
  std::vector<Known> known_;
  std::vector<int32_t> same_;  // an earlier value that is equal, or else itself
  std::map<std::tuple<std::string, std::vector<int32_t>, std::vector<int32_t>, sdk::Attributes>,
           int32_t>
      computed_;
  std::map<std::pair<int32_t, Use>, int32_t> held_;
};

// Decomposes the composites that have no form, or give a fixed value.
void lower_for_fixing(Network& network, const HasForm& has_form) {
  std::optional<Rewritten> parts = lowered(network.program, [&](const sdk::Program& program) {
    const std::vector<bool> fixed = fixed_values(program);
    std::vector<bool> stays;
    stays.reserve(program.nodes.size());
    for (const sdk::Node& node : program.nodes)
      stays.push_back(!fixed[node.outputs[0]] && has_form(program, node));
    return stays;
  });
  if (parts) network.program = std::move(parts->program);
}

// The ops of those of its composites, after ABI 1.0's, that have a convolution among their steps.
std::set<std::string> convolving_composites(const sdk::Program& program) {
  const auto [parts, origins] = lowered_unless(
      program, [](const sdk::Node& node) { return is_plain_layer(node) || is_kernel_bank(node); });
  std::set<std::string> ops;
  for (size_t i = 0; i < origins.size(); ++i) {
    const std::string& whole = program.nodes[origins[i]].op;
    if (parts.nodes[i].op == "convolution") ops.insert(whole);
  }
  return ops;
}

}  // namespace

std::vector<bool> fixed_values(const sdk::Program& program) {
  std::vector<bool> fixed(program.values.size());
  for (const sdk::Node& node : program.nodes) {
    fixed[node.outputs[0]] =
        node.op == "batch_mean" ||
        (node.op != "fake_quantize" &&
         std::ranges::all_of(node.inputs, [&](int32_t value) -> bool { return fixed[value]; }));
  }
  return fixed;
}

Network with_plain_weights(Network network) {
  if (std::ranges::all_of(network.program.nodes, is_plain_layer)) return network;
  const std::set<std::string> convolving = convolving_composites(network.program);
  lower_for_fixing(network, [&](const sdk::Program& /*program*/, const sdk::Node& node) {
    return !convolving.contains(node.op);
  });
  Fixer(network, true).run();
  prune(network.program);
  network.program = raised(network.program);
  drop_unused(network);
  return network;
}

std::optional<Network> in_forms(const sdk::Program& program, const Weights& weights,
                                const HasForm& has_form) {
  if (std::ranges::all_of(program.nodes, [&](const sdk::Node& node) {
        return is_plain_layer(node) && has_form(program, node);
      }))
    return std::nullopt;
  Network network{program, weights};
  if (!is_quantized(program)) network = with_plain_weights(std::move(network));
  lower_for_fixing(network, has_form);
  Fixer(network, false).run();
  drop_unused(network);
  return network;
}

std::vector<float> held_values(const Weights& weights, const sdk::Node& node) {
  return node.op == "variable" ? weights[node.variables[0]] : constant_values(node);
}

}  // namespace trainhost
