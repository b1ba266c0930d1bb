// The table of layers: each one's arguments, output shape and variables.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <optional>
#include <string>
#include <vector>

#include "config/setting.hpp"

namespace trainhost {

// Each element is drawn uniformly from centre - spread to centre + spread.
struct Initializer {
  double centre = 0;
  double spread = 0;
};

struct LayerVariable {
  std::string name;  // "weight"
  sdk::Shape shape;
  Initializer initializer;
  bool is_parameter = true;
};

// A layer being built. An op's `infer` fills in what its arguments leave open.
struct Layer {
  const Setting& setting;
  sdk::Shape input;
  int64_t task_outputs = 0;
  sdk::Node node{};
  sdk::Shape output{};
  std::vector<LayerVariable> variables{};

  [[noreturn]] void reject(const std::string& problem) const;
};

struct Argument {
  enum class Type : uint8_t { integer, real, on_off };
  std::string name;
  Type type = Type::integer;
  Bounds bounds{};
  std::optional<double> default_value{};  // with none, the op's `infer` supplies or demands it
};

struct Op {
  std::string name;
  std::vector<Argument> arguments;
  void (*infer)(Layer& layer);
};

const std::vector<Op>& layer_ops();

}  // namespace trainhost
