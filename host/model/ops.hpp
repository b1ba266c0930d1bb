// The table of ABI 1.0's layers: each one's arguments, output shape and variables.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <span>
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
  int64_t zeros_before = 0;  // that a `pad` before it is to add, and `input` already counts

  [[noreturn]] void reject(const std::string& problem) const;
};

struct Argument {
  // `spatial` has a number for each dimension after the channels, or one for all of them.
  enum class Type : uint8_t { integer, integers, spatial, real, reals, on_off, word };

  bool holds_reals() const { return type == Type::real || type == Type::reals; }

  std::string name;
  Type type = Type::integer;
  Bounds bounds{};
  std::string default_value{};       // with none, the op's `infer` supplies or demands it
  std::vector<std::string> words{};  // that it may be, in place of numbers too
};

struct Op {
  std::string name;
  std::vector<Argument> arguments;
  void (*infer)(Layer& layer);
  size_t rank = 0;  // of its input, if it is channels and positions of just one rank
};

const std::vector<Op>& layer_ops();

sdk::Attribute default_attribute(const Argument& argument, size_t dimensions);
// Turns what the layer's setting gives, or the defaults, into its node's attributes. Rejects a key
// that is none of the arguments, and is not `known`.
void read_arguments(Layer& layer, std::span<const Argument> arguments,
                    std::vector<std::string> known);

// Reads the arguments of the layer's op, and fills in the rest.
void infer_layer(Layer& layer);

}  // namespace trainhost
