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

[[noreturn]] void report_missing(const Node& node, std::string_view name, const char* kind) {
  throw Error(TH_INVALID, label(node) + " needs " + std::string(name) + " as " + kind);
}

template <class Held>
const Held& held(const Node& node, std::string_view name, const char* kind) {
  const auto found = node.attributes.find(name);
  const Held* value = found == node.attributes.end() ? nullptr : std::get_if<Held>(&found->second);
  if (value == nullptr) report_missing(node, name, kind);
  return *value;
}

template <class Number>
Number single_number(const Node& node, std::string_view name, const char* kind) {
  const auto& numbers = held<std::vector<Number>>(node, name, kind);
  if (numbers.size() != 1) report_missing(node, name, kind);
  return numbers.front();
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
  return single_number<int64_t>(*this, attribute, "one integer");
}

double Node::real(std::string_view attribute) const {
  return single_number<double>(*this, attribute, "one real");
}

double Node::real_or(std::string_view attribute, double absent) const {
  return attributes.contains(attribute) ? real(attribute) : absent;
}

int64_t Node::integer_or(std::string_view attribute, int64_t absent) const {
  return attributes.contains(attribute) ? integer(attribute) : absent;
}

std::span<const int64_t> Node::integers(std::string_view attribute) const {
  return held<std::vector<int64_t>>(*this, attribute, "integers");
}

std::span<const double> Node::reals(std::string_view attribute) const {
  return held<std::vector<double>>(*this, attribute, "reals");
}

const std::string& Node::text(std::string_view attribute) const {
  return held<std::string>(*this, attribute, "text");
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
