// ThProgram as C++ values.
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/sdk/records.hpp>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace trainhost::sdk {

using Shape = std::vector<int64_t>;

int64_t element_count(std::span<const int64_t> shape);
// "[3, 128]"
std::string describe(std::span<const int64_t> shape);

struct Value {
  std::string name;
  Shape shape;  // of one sample
  DLDataType dtype = kFloat32;
};

struct Variable {
  std::string name;
  Shape shape;
  bool is_parameter = true;
  int32_t group = 0;
  // The model itself keeps it as it is. The host gives it a frozen group; no plugin sees this.
  bool is_frozen = false;
};

using Attribute = std::variant<std::vector<int64_t>, std::vector<double>, std::string>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string name;
  std::string op;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  std::vector<int32_t> variables;
  Attributes attributes;

  // An attribute that holds one number. Throws TH_INVALID if it is absent or of another type.
  int64_t integer(std::string_view attribute) const;
  double real(std::string_view attribute) const;
  // For an attribute that the host leaves out at its default.
  int64_t integer_or(std::string_view attribute, int64_t absent) const;
  double real_or(std::string_view attribute, double absent) const;
  // Those that hold a list, or text. They throw likewise.
  std::span<const int64_t> integers(std::string_view attribute) const;
  std::span<const double> reals(std::string_view attribute) const;
  const std::string& text(std::string_view attribute) const;

  // Throws TH_UNSUPPORTED for an attribute outside `known`, which ignoring would miscompute.
  void accept_only(std::span<const std::string_view> known) const;
  void accept_only(std::initializer_list<std::string_view> known) const;
  // Throws TH_UNSUPPORTED: "layer 3 (conv1d): REASON".
  [[noreturn]] void decline(const std::string& reason) const;
};

struct Program {
  std::vector<Value> values;
  std::vector<Variable> variables;
  std::vector<Node> nodes;
  std::vector<int32_t> inputs;
  std::vector<int32_t> targets;
  std::vector<int32_t> outputs;
  Node loss;
  Node optimizer;
  int32_t group_count = 1;
  uint64_t seed = 0;

  const Value& input_of(const Node& node) const { return values.at(node.inputs.at(0)); }
  const Value& output_of(const Node& node) const { return values.at(node.outputs.at(0)); }
  int64_t parameter_count() const;
};

}  // namespace trainhost::sdk
