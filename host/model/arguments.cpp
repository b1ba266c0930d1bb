// Turns a layer as it is written into its node's attributes.
#include <fmt/format.h>

#include <algorithm>

#include "model/ops.hpp"

namespace trainhost {
namespace {

sdk::Attribute attribute_of(const Argument& argument, const Setting& given, size_t dimensions) {
  using enum Argument::Type;
  if (argument.type == real) return std::vector{given.as_real(argument.bounds)};
  if (argument.type == on_off) return std::vector{int64_t{given.as_switch()}};
  const auto is_given = [&](const std::string& word) { return given.is(word); };
  if (argument.type == word || std::ranges::any_of(argument.words, is_given)) {
    return given.as_choice(argument.words);
  }
  std::vector<int64_t> numbers;
  for (const Setting& item : argument.type == integer ? std::vector{given} : given.as_items()) {
    numbers.push_back(item.as_integer(static_cast<int64_t>(argument.bounds.low),
                                      static_cast<int64_t>(argument.bounds.high)));
  }
  if (argument.type != spatial) return numbers;
  if (numbers.size() == 1) numbers.resize(dimensions, int64_t{numbers[0]});
  if (numbers.size() != dimensions) {
    given.reject_as_not(dimensions == 1 ? "one number" : "one number, or [height, width]");
  }
  return numbers;
}

}  // namespace

void Layer::reject(const std::string& problem) const {
  setting.reject(node.op + ": " + problem);
}

sdk::Attribute default_attribute(const Argument& argument, size_t dimensions) {
  return attribute_of(argument, {Setting::Kind::scalar, argument.default_value, {}, "", "", ""},
                      dimensions);
}

void read_arguments(Layer& layer, std::span<const Argument> arguments,
                    std::vector<std::string> known) {
  const size_t dimensions = std::max<size_t>(layer.input.size() - 1, 1);
  for (const Argument& argument : arguments) {
    known.push_back(argument.name);
    if (const Setting* given = layer.setting.find(argument.name)) {
      layer.node.attributes[argument.name] = attribute_of(argument, *given, dimensions);
    } else if (!argument.default_value.empty()) {
      layer.node.attributes[argument.name] = default_attribute(argument, dimensions);
    }
  }
  for (const char* inferred : {"in_channels", "in_features", "num_features", "input_size"}) {
    if (const Setting* size = layer.setting.find(inferred)) {
      size->reject("input sizes are inferred; remove it");
    }
  }
  if (layer.setting.kind == Setting::Kind::map) layer.setting.as_map(known);
}

void infer_layer(Layer& layer) {
  const Op& op = *std::ranges::find(layer_ops(), layer.node.op, &Op::name);
  if (op.rank != 0 && layer.input.size() != op.rank) {
    layer.reject(fmt::format("needs an input of {}, but gets {}",
                             op.rank == 2 ? "[channels, length]" : "[channels, height, width]",
                             sdk::describe(layer.input)));
  }
  read_arguments(layer, op.arguments, {"op", "name"});
  op.infer(layer);
}

}  // namespace trainhost
