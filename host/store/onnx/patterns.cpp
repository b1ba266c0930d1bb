#include "store/onnx/patterns.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace trainhost::onnx_import {
namespace {

using onnx_file::Node;

// An op with its first inputs, a name in small letters for any tensor, or a number.
struct Pattern {
  std::string word;
  std::vector<Pattern> inputs{};
};

Pattern parse_pattern(std::string_view& text) {
  const size_t end = text.find_first_of("(,)");
  Pattern pattern{std::string(text.substr(0, end))};
  text.remove_prefix(end);
  if (text[0] != '(') return pattern;
  while (text[0] != ')') {
    text.remove_prefix(1);
    pattern.inputs.push_back(parse_pattern(text));
  }
  text.remove_prefix(1);
  return pattern;
}

struct Match {
  const Scope* scope;
  std::map<std::string, std::string> names{};  // of the tensors, by the pattern's
  std::vector<const Node*> nodes{};

  const Value& operator[](const std::string& name) const {
    return scope->values.at(names.at(name));
  }
  const Node& node(const std::string& op) const {
    return **std::ranges::find(nodes, op, &Node::op);
  }

  bool takes(const Pattern& pattern, const std::string& name) {
    const auto value = scope->values.find(name);
    if (value == scope->values.end()) return false;
    if (!pattern.inputs.empty()) {
      const auto producer = scope->producers.find(name);
      return producer != scope->producers.end() && takes(pattern, *producer->second);
    }
    if (const std::optional<double> wanted = parse_real(pattern.word))
      return value->second.rank() <= 1 && value->second.is(*wanted) &&
             value->second.known->values.size() == 1;
    return names.try_emplace(pattern.word, name).first->second == name;
  }

  bool takes(const Pattern& pattern, const Node& node) {
    if (node.op != pattern.word) return false;
    const size_t count = pattern.inputs.size();
    if (node.inputs.size() != count && (node.op != "ReduceMean" || node.inputs.size() < count))
      return false;
    for (size_t turn = 0; turn < (node.op == "Add" || node.op == "Mul" ? 2U : 1U); ++turn) {
      Match trial = *this;
      trial.nodes.push_back(&node);
      size_t taken = 0;
      while (taken < count &&
             trial.takes(pattern.inputs[taken], node.inputs[(taken + turn) % count]))
        ++taken;
      if (taken < count) continue;
      *this = std::move(trial);
      return true;
    }
    return false;
  }
};

// Whether it is a constant with one number for each position of `y`'s dimension `back` from the
// end.
bool is_vector_along(const Value& x, const Value& y, int64_t back) {
  return x.known && !x.is_integer && x.rank() >= back && x.rank() <= y.rank() &&
         x.shape[x.rank() - back] == y.shape[y.rank() - back] &&
         sdk::element_count(x.shape) == y.shape[y.rank() - back];
}

double attribute_of(const Node& node, const std::string& name) {
  const auto found = node.attributes.find(name);
  const bool has_one = found != node.attributes.end() && found->second.tensor &&
                       found->second.tensor->values.size() == 1;
  return has_one ? found->second.tensor->values[0] : NAN;
}

using Replace = std::function<std::optional<Node>(const Match& match)>;

Replace activation(const char* op, const char* approximate = nullptr) {
  return [=](const Match& match) -> std::optional<Node> {
    Node node{op, {match.names.at("x")}};
    if (approximate != nullptr) node.attributes["approximate"].texts = {approximate};
    return match["x"].known || match["x"].rank() == 0 ? std::nullopt : std::optional(node);
  };
}

std::optional<Node> with_bias(const Match& match) {
  Node node = *match.nodes.at(1);
  const Value& y = match.scope->values.at(node.outputs[0]);
  const bool is_product = node.op == "MatMul";
  if (!match["w"].known || match["x"].known || (is_product && match["w"].rank() != 2) ||
      !is_vector_along(match["b"], y, is_product ? 1 : y.rank() - 1))
    return std::nullopt;
  if (is_product) node.op = "Gemm";
  node.inputs.push_back(match.names.at("b"));
  return node;
}

std::optional<Node> hard_swish(const Match& match) {
  const Node& gate = match.node("HardSigmoid");
  const bool is_usual = !gate.attributes.contains("beta") || attribute_of(gate, "beta") == 0.5;
  return is_usual && number(attribute_of(gate, "alpha")).is(1.0 / 6)
             ? activation("HardSwish")(match)
             : std::nullopt;
}

std::optional<Node> layer_norm(const Match& match) {
  const Value& x = match["x"];
  const Value& eps = match["eps"];
  if (x.known || !is_vector_along(match["w"], x, 1) || !is_vector_along(match["b"], x, 1) ||
      !eps.known || eps.known->values.size() != 1 ||
      !Bounds{0, 1, true}.contains(eps.known->values[0]))
    return std::nullopt;
  sdk::Shape reduced = x.shape;
  reduced.back() = 1;
  for (const Node* node : match.nodes) {
    if (node->op == "ReduceMean" && match.scope->values.at(node->outputs[0]).shape != reduced)
      return std::nullopt;
  }
  return Node{"LayerNormalization",
              {match.names.at("x"), match.names.at("w"), match.names.at("b")},
              {},
              {{"epsilon", {eps.known}}}};
}

// A product broadcasts its operands itself, as after PyTorch's expand_as.
std::optional<Node> without_expansion(const Match& match) {
  if (match["g"].known ||
      match.scope->values.at(match.node("Expand").outputs[0]).shape != match["x"].shape)
    return std::nullopt;
  return Node{"Mul", {match.names.at("x"), match.names.at("g")}};
}

std::optional<Node> both_probabilities(const Match& match) {
  const double axis = attribute_of(match.node("Concat"), "axis");
  if (match["x"].rank() != 2 || match["x"].shape[1] != 1 || std::abs(axis) != 1)
    return std::nullopt;
  return Node{"trainhost.TwoClasses", {match.names.at("x")}};
}

const std::vector<std::pair<Pattern, Replace>>& known_patterns() {
  static const auto all = [] {
    std::vector<std::pair<Pattern, Replace>> patterns;
    const auto add = [&](const std::string& text, Replace replace) {
      std::string_view rest = text;
      patterns.emplace_back(parse_pattern(rest), std::move(replace));
    };
    add("Add(MatMul(x,w),b)", with_bias);
    add("Add(Conv(x,w),b)", with_bias);
    add("Mul(x,Expand(g,shape))", without_expansion);
    add("Mul(x,Sigmoid(x))", activation("Swish"));
    add("Mul(x,HardSigmoid(x))", hard_swish);
    add("Mul(x,Tanh(Softplus(x)))", activation("Mish"));
    add("Concat(Sub(1,Sigmoid(x)),Sigmoid(x))", both_probabilities);
    add("Add(Mul(Div(Sub(x,ReduceMean(x)),Sqrt(Add(ReduceMean(Pow(Sub(x,ReduceMean(x)),2)),eps))),"
        "w),b)",
        layer_norm);
    for (const auto& [gate, approximate] :
         {std::pair{"Erf(Div(x,1.41421356))", "none"},
          {"Erf(Mul(x,0.70710678))", "none"},
          {"Tanh(Mul(0.79788456,Add(x,Mul(0.044715,Pow(x,3)))))", "tanh"},
          {"Tanh(Mul(0.79788456,Add(x,Mul(0.044715,Mul(x,Mul(x,x))))))", "tanh"}}) {
      add(fmt::format("Mul(Mul(x,Add({},1)),0.5)", gate), activation("Gelu", approximate));
      add(fmt::format("Mul(Mul(x,0.5),Add({},1))", gate), activation("Gelu", approximate));
      add(fmt::format("Mul(x,Mul(Add({},1),0.5))", gate), activation("Gelu", approximate));
    }
    return patterns;
  }();
  return all;
}

}  // namespace

std::optional<Node> fused(const Node& last, const Scope& scope) {
  for (const auto& [pattern, replace] : known_patterns()) {
    Match match{&scope};
    std::optional<Node> node = match.takes(pattern, last) ? replace(match) : std::nullopt;
    if (!node) continue;
    node->outputs = last.outputs;
    if (node->name.empty()) node->name = last.name;
    return node;
  }
  return std::nullopt;
}

}  // namespace trainhost::onnx_import
