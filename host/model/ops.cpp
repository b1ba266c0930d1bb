#include "model/ops.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace trainhost {
namespace {

std::span<const int64_t> required(const Layer& layer, const std::string& argument) {
  if (!layer.node.attributes.contains(argument)) {
    layer.reject(fmt::format("{0} is missing; write {{op: {1}, {0}: N}}", argument, layer.node.op));
  }
  return layer.node.integers(argument);
}

int64_t defaulted(Layer& layer, const std::string& argument, int64_t value) {
  layer.node.attributes.try_emplace(argument, std::vector{value});
  return layer.node.integer(argument);
}

void require_two_dimensions(const Layer& layer, const char* meaning) {
  if (layer.input.size() == 2) return;
  layer.reject(
      fmt::format("needs an input of {}, but gets {}", meaning, sdk::describe(layer.input)));
}

// Positions of a window that spans `span` inputs, along one of the dimensions after the channels.
int64_t slide(const Layer& layer, size_t axis, int64_t span) {
  const sdk::Node& node = layer.node;
  int64_t padded = layer.input[1 + axis] + (2 * node.integers("padding")[axis]);
  if (node.attributes.contains("extra_padding")) padded += node.integers("extra_padding")[axis];
  if (padded < span) {
    layer.reject(fmt::format(
        "its kernel spans {} positions, but its input {} has {} with padding; use a smaller "
        "kernel, more padding or longer frames",
        span, sdk::describe(layer.input), padded));
  }
  return ((padded - span) / node.integers("stride")[axis]) + 1;
}

// What gives ceil(length / stride) positions. An odd one goes at the end, as in PyTorch and Keras.
void pad_to_same(Layer& layer, const sdk::Shape& spans) {
  sdk::Shape both;
  sdk::Shape extra;
  for (size_t axis = 0; axis < spans.size(); ++axis) {
    const int64_t stride = layer.node.integers("stride")[axis];
    const int64_t total =
        std::max<int64_t>(spans[axis] - 1 - ((layer.input[1 + axis] - 1) % stride), 0);
    both.push_back(total / 2);
    extra.push_back(total % 2);
  }
  layer.node.attributes["padding"] = both;
  if (std::ranges::count(extra, 1) > 0) layer.node.attributes["extra_padding"] = extra;
}

// An output sees its own position and earlier ones alone.
void pad_causally(Layer& layer, const sdk::Shape& spans) {
  if (spans.size() != 1) layer.reject("only conv1d has causal padding");
  layer.zeros_before = spans[0] - 1;
  layer.input.back() += layer.zeros_before;
  layer.node.attributes["padding"] = sdk::Shape{0};
}

// PyTorch's default for both is uniform within 1 / sqrt(fan_in).
void add_weight_and_bias(Layer& layer, const sdk::Shape& shape) {
  double fan_in = 1;
  for (const int64_t size : std::span(shape).subspan(1)) fan_in *= static_cast<double>(size);
  const Initializer uniform{0, 1 / std::sqrt(fan_in)};
  layer.variables.push_back({"weight", shape, uniform});
  if (layer.node.integer("bias") != 0) layer.variables.push_back({"bias", {shape[0]}, uniform});
}

void convolution(Layer& layer) {
  const int64_t outputs = required(layer, "out_channels")[0];
  const std::span<const int64_t> taps = required(layer, "kernel_size");
  const int64_t groups = layer.node.integer("groups");
  sdk::Shape spans;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    spans.push_back(((taps[axis] - 1) * layer.node.integers("dilation")[axis]) + 1);
  }
  if (const auto* word = std::get_if<std::string>(&layer.node.attributes.at("padding"))) {
    if (*word == "causal")
      pad_causally(layer, spans);
    else
      pad_to_same(layer, spans);
  }
  layer.output = {outputs};
  for (size_t axis = 0; axis < taps.size(); ++axis)
    layer.output.push_back(slide(layer, axis, spans[axis]));
  if (layer.input[0] % groups != 0 || outputs % groups != 0) {
    layer.reject(fmt::format("groups must divide both its {} input and {} output channels",
                             layer.input[0], outputs));
  }
  sdk::Shape weight{outputs, layer.input[0] / groups};
  for (const int64_t size : taps) weight.push_back(size);
  add_weight_and_bias(layer, weight);
}

void pool(Layer& layer) {
  const std::span<const int64_t> sizes = required(layer, "kernel_size");
  layer.node.attributes.try_emplace("stride", sdk::Shape(sizes.begin(), sizes.end()));
  layer.output = {layer.input[0]};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (2 * layer.node.integers("padding")[axis] > sizes[axis]) {
      layer.reject("padding may be at most half of kernel_size");
    }
    layer.output.push_back(slide(layer, axis, sizes[axis]));
  }
}

// The node keeps the size alone.
void upsample(Layer& layer) {
  auto& attributes = layer.node.attributes;
  if (layer.input.size() < 2 ||
      attributes.contains("size") == attributes.contains("scale_factor")) {
    layer.reject("needs an input with positions, and either size or scale_factor");
  }
  const bool scales = attributes.contains("scale_factor");
  const std::span<const int64_t> given = layer.node.integers(scales ? "scale_factor" : "size");
  layer.output = layer.input;
  for (size_t axis = 0; axis < given.size(); ++axis) {
    layer.output[1 + axis] = given[axis] * (scales ? layer.input[1 + axis] : 1);
  }
  attributes.erase("scale_factor");
  attributes["size"] = sdk::Shape(layer.output.begin() + 1, layer.output.end());
  if (layer.node.text("mode") == "bilinear") attributes["mode"] = "linear";
}

void pad(Layer& layer) {
  const std::span<const int64_t> given = required(layer, "padding");
  if (given.empty() || given.size() > 2) layer.reject("padding is one number, or [before, after]");
  layer.output = layer.input;
  layer.output.back() += given.front() + given.back();
  layer.node.attributes["padding"] = sdk::Shape{given.front(), given.back()};
}

void reshape(Layer& layer) {
  double elements = 1;
  const std::span<const int64_t> sizes = required(layer, "shape");
  for (const int64_t size : sizes) elements *= static_cast<double>(layer.output.emplace_back(size));
  if (layer.output.empty() || layer.output.size() > 3 ||
      elements != static_cast<double>(sdk::element_count(layer.input))) {
    layer.reject(fmt::format("shape needs 1 to 3 sizes with as many elements as its input {}",
                             sdk::describe(layer.input)));
  }
}

// torch.nn.LSTM's and GRU's variables and their first values.
void recurrent(Layer& layer) {
  const int64_t hidden = required(layer, "hidden_size")[0];
  const int64_t gates = hidden * (layer.node.op == "lstm" ? 4 : 3);
  const int64_t directions = 1 + layer.node.integer("bidirectional");
  const Initializer uniform{0, 1 / std::sqrt(static_cast<double>(hidden))};
  for (int64_t level = 0; level < layer.node.integer("num_layers"); ++level) {
    const int64_t inputs = level == 0 ? layer.input[0] : directions * hidden;
    for (int64_t direction = 0; direction < directions; ++direction) {
      const std::string ending = fmt::format("_l{}{}", level, direction == 1 ? "_reverse" : "");
      layer.variables.push_back({"weight_ih" + ending, {gates, inputs}, uniform});
      layer.variables.push_back({"weight_hh" + ending, {gates, hidden}, uniform});
      layer.variables.push_back({"bias_ih" + ending, {gates}, uniform});
      layer.variables.push_back({"bias_hh" + ending, {gates}, uniform});
    }
  }
  layer.output = {directions * hidden};
  if (layer.node.integer("return_sequences") != 0) layer.output.push_back(layer.input[1]);
}

void linear(Layer& layer) {
  layer.output = layer.input;
  layer.output.back() = defaulted(layer, "out_features", layer.task_outputs);
  add_weight_and_bias(layer, {layer.output.back(), layer.input.back()});
}

void batch_norm(Layer& layer) {
  const sdk::Shape channels{layer.input[0]};
  layer.output = layer.input;
  layer.variables = {{"weight", channels, {1, 0}},
                     {"bias", channels, {0, 0}},
                     {"running_mean", channels, {0, 0}, false},
                     {"running_var", channels, {1, 0}, false}};
}

void layer_norm(Layer& layer) {
  const sdk::Shape features{layer.input.back()};
  layer.output = layer.input;
  layer.variables = {{"weight", features, {1, 0}}, {"bias", features, {0, 0}}};
}

void transpose(Layer& layer) {
  require_two_dimensions(layer, "two dimensions");
  layer.output = {layer.input[1], layer.input[0]};
}

void position_embedding(Layer& layer) {
  require_two_dimensions(layer, "[positions, features]");
  layer.output = layer.input;
  layer.variables = {{"weight", layer.input, {0, 0.02 * std::numbers::sqrt3}}};  // deviation 0.02
}

// torch.nn.MultiheadAttention's variables and their first values.
void attention(Layer& layer) {
  require_two_dimensions(layer, "[positions, features]");
  const int64_t width = layer.input[1];
  if (width % required(layer, "num_heads")[0] != 0) {
    layer.reject(
        fmt::format("num_heads must divide its {} features; after a convolution, put "
                    "`transpose` before it",
                    width));
  }
  if (layer.node.integer_or("causal", 0) == 0) layer.node.attributes.erase("causal");
  if (layer.node.real_or("dropout", 0) == 0) layer.node.attributes.erase("dropout");
  const double bound = 1 / std::sqrt(static_cast<double>(width));
  layer.output = layer.input;
  layer.variables = {{"in_proj_weight", {3 * width, width}, {0, std::sqrt(1.5) * bound}},
                     {"in_proj_bias", {3 * width}, {0, 0}},
                     {"out_proj.weight", {width, width}, {0, bound}},
                     {"out_proj.bias", {width}, {0, 0}}};
}

void global_pool(Layer& layer) {
  if (layer.input.size() < 2) {
    layer.reject("its input " + sdk::describe(layer.input) + " is flat already; remove it");
  }
  layer.output = {layer.input[0]};
}

void flatten(Layer& layer) {
  layer.output = {sdk::element_count(layer.input)};
}

void pointwise(Layer& layer) {
  layer.output = layer.input;
}

}  // namespace

const std::vector<Op>& layer_ops() {
  using enum Argument::Type;
  constexpr Bounds kWidth{1, 1U << 24U};
  constexpr Bounds kSpan{1, 1U << 16U};
  constexpr Bounds kPadding{0, kSpan.high};
  static const Argument kernel_size{"kernel_size", spatial, kSpan};
  static const Argument bias{"bias", on_off, {}, "true"};
  static const Argument eps{"eps", real, {0, 1, true}, "1e-5"};
  static const std::vector<Argument> convolving{
      {"out_channels", integer, kWidth},
      kernel_size,
      {"stride", spatial, kSpan, "1"},
      {"padding", spatial, kPadding, "0", {"same", "causal"}},
      {"dilation", spatial, kSpan, "1"},
      {"groups", integer, kWidth, "1"},
      bias};
  static const std::vector<Argument> pooling{
      kernel_size, {"stride", spatial, kSpan}, {"padding", spatial, kPadding, "0"}};
  static const std::vector<Argument> recurring{{"hidden_size", integer, kSpan},
                                               {"num_layers", integer, {1, 16}, "1"},
                                               {"bidirectional", on_off, {}, "false"},
                                               {"return_sequences", on_off, {}, "false"}};
  static const std::vector<Op> ops{
      {"conv1d", convolving, convolution, 2},
      {"conv2d", convolving, convolution, 3},
      {"linear", {{"out_features", integer, kWidth}, bias}, linear},
      {"lstm", recurring, recurrent, 2},
      {"gru", recurring, recurrent, 2},
      {"batch_norm", {eps, {"momentum", real, {0, 1}, "0.1"}}, batch_norm},
      {"layer_norm", {eps}, layer_norm},
      {"attention",
       {{"num_heads", integer, kSpan}, {"causal", on_off}, {"dropout", real, {0, 1, false, true}}},
       attention},
      {"position_embedding", {}, position_embedding},
      {"relu", {}, pointwise},
      {"relu6", {}, pointwise},
      {"leaky_relu", {{"negative_slope", real, {0, 1}, "0.01"}}, pointwise},
      {"elu", {{"alpha", real, {0, 100}, "1"}}, pointwise},
      {"gelu", {}, pointwise},
      {"silu", {}, pointwise},
      {"hardswish", {}, pointwise},
      {"softplus", {}, pointwise},
      {"tanh", {}, pointwise},
      {"sigmoid", {}, pointwise},
      {"dropout", {{"p", real, {0, 1, false, true}, "0.5"}}, pointwise},
      {"max_pool1d", pooling, pool, 2},
      {"avg_pool1d", pooling, pool, 2},
      {"max_pool2d", pooling, pool, 3},
      {"avg_pool2d", pooling, pool, 3},
      {"global_avg_pool", {}, global_pool},
      {"global_max_pool", {}, global_pool},
      {"upsample",
       {{"size", spatial, kWidth},
        {"scale_factor", spatial, kSpan},
        {"mode", word, {}, "nearest", {"nearest", "linear", "bilinear"}}},
       upsample},
      {"pad",
       {{"padding", integers, kPadding}, {"mode", word, {}, "constant", {"constant", "replicate"}}},
       pad},
      {"flatten", {}, flatten},
      {"reshape", {{"shape", integers, {1, 0x1p31}}}, reshape},
      {"transpose", {}, transpose},
  };
  return ops;
}

}  // namespace trainhost
