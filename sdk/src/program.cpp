#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/program.hpp>

#include <algorithm>
#include <functional>
#include <numeric>

namespace trainhost::sdk {
namespace {

std::string label(const Node& node) {
  return (node.outputs.empty() ? "" : "layer ") + node.name + " (" + node.op + ")";
}

template <class Number>
Number single_number(const Node& node, std::string_view name, const char* kind) {
  const auto found = node.attributes.find(name);
  const auto* numbers =
      found == node.attributes.end() ? nullptr : std::get_if<std::vector<Number>>(&found->second);
  if (numbers == nullptr || numbers->size() != 1) {
    throw Error(TH_INVALID, label(node) + " needs " + std::string(name) + " as one " + kind);
  }
  return numbers->front();
}

}  // namespace

int64_t element_count(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

std::string describe(std::span<const int64_t> shape) {
  std::string text = "[";
  for (const int64_t size : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(size);
  }
  return text + "]";
}

int64_t Node::integer(std::string_view attribute) const {
  return single_number<int64_t>(*this, attribute, "integer");
}

double Node::real(std::string_view attribute) const {
  return single_number<double>(*this, attribute, "real");
}

void Node::accept_only(std::span<const std::string_view> known) const {
  for (const auto& [attribute, value] : attributes) {
    if (std::ranges::find(known, attribute) == known.end()) {
      decline("the attribute " + attribute + " is not supported");
    }
  }
}

void Node::accept_only(std::initializer_list<std::string_view> known) const {
  accept_only(std::span(known.begin(), known.size()));
}

void Node::decline(const std::string& reason) const {
  throw Error(TH_UNSUPPORTED, label(*this) + ": " + reason);
}

int64_t Program::parameter_count() const {
  int64_t count = 0;
  for (const Variable& variable : variables) {
    if (variable.is_parameter) count += element_count(variable.shape);
  }
  return count;
}

}  // namespace trainhost::sdk
