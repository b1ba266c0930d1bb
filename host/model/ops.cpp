#include "model/ops.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

namespace trainhost {
namespace {

int64_t required(const Layer& layer, const std::string& argument) {
  if (!layer.node.attributes.contains(argument)) {
    layer.reject(fmt::format("{0} is missing; write {{op: {1}, {0}: N}}", argument, layer.node.op));
  }
  return layer.node.integer(argument);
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

// Positions of a window that spans `span` inputs.
int64_t slide(const Layer& layer, int64_t span) {
  require_two_dimensions(layer, "[channels, length]");
  const int64_t padded = layer.input[1] + (2 * layer.node.integer("padding"));
  if (padded < span) {
    layer.reject(fmt::format(
        "its kernel spans {} positions, but its input {} has {} with padding; use a smaller "
        "kernel, more padding or longer frames",
        span, sdk::describe(layer.input), padded));
  }
  return ((padded - span) / layer.node.integer("stride")) + 1;
}

// PyTorch's default for both is uniform within 1 / sqrt(fan_in).
void add_weight_and_bias(Layer& layer, const sdk::Shape& shape) {
  const int64_t fan_in = sdk::element_count(std::span(shape).subspan(1));
  const Initializer uniform{0, 1 / std::sqrt(static_cast<double>(fan_in))};
  layer.variables.push_back({"weight", shape, uniform});
  if (layer.node.integer("bias") != 0) layer.variables.push_back({"bias", {shape[0]}, uniform});
}

void conv1d(Layer& layer) {
  const int64_t outputs = required(layer, "out_channels");
  const int64_t taps = required(layer, "kernel_size");
  const int64_t groups = layer.node.integer("groups");
  layer.output = {outputs, slide(layer, ((taps - 1) * layer.node.integer("dilation")) + 1)};
  if (layer.input[0] % groups != 0 || outputs % groups != 0) {
    layer.reject(fmt::format("groups must divide both its {} input and {} output channels",
                             layer.input[0], outputs));
  }
  add_weight_and_bias(layer, {outputs, layer.input[0] / groups, taps});
}

void pool1d(Layer& layer) {
  const int64_t size = required(layer, "kernel_size");
  defaulted(layer, "stride", size);
  if (2 * layer.node.integer("padding") > size) {
    layer.reject("padding may be at most half of kernel_size");
  }
  layer.output = {layer.input[0], slide(layer, size)};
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
  if (width % required(layer, "num_heads") != 0) {
    layer.reject(
        fmt::format("num_heads must divide its {} features; after a convolution, put "
                    "`transpose` before it",
                    width));
  }
  const double bound = 1 / std::sqrt(static_cast<double>(width));
  layer.output = layer.input;
  layer.variables = {{"in_proj_weight", {3 * width, width}, {0, std::sqrt(1.5) * bound}},
                     {"in_proj_bias", {3 * width}, {0, 0}},
                     {"out_proj.weight", {width, width}, {0, bound}},
                     {"out_proj.bias", {width}, {0, 0}}};
}

void global_avg_pool(Layer& layer) {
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

void Layer::reject(const std::string& problem) const {
  setting.reject(node.op + ": " + problem);
}

const std::vector<Op>& layer_ops() {
  using enum Argument::Type;
  constexpr Bounds kWidth{1, 1U << 24U};
  constexpr Bounds kSpan{1, 1U << 16U};
  static const Argument kernel_size{"kernel_size", integer, kSpan};
  static const Argument padding{"padding", integer, {0, kSpan.high}, 0};
  static const Argument bias{"bias", on_off, {}, 1};
  static const std::vector<Argument> pooling{kernel_size, {"stride", integer, kSpan}, padding};
  static const std::vector<Op> ops{
      {"conv1d",
       {{"out_channels", integer, kWidth},
        kernel_size,
        {"stride", integer, kSpan, 1},
        padding,
        {"dilation", integer, kSpan, 1},
        {"groups", integer, kWidth, 1},
        bias},
       conv1d},
      {"linear", {{"out_features", integer, kWidth}, bias}, linear},
      {"batch_norm",
       {{"eps", real, {0, 1, true}, 1e-5}, {"momentum", real, {0, 1}, 0.1}},
       batch_norm},
      {"layer_norm", {{"eps", real, {0, 1, true}, 1e-5}}, layer_norm},
      {"attention", {{"num_heads", integer, kSpan}}, attention},
      {"position_embedding", {}, position_embedding},
      {"transpose", {}, transpose},
      {"gelu", {}, pointwise},
      {"relu", {}, pointwise},
      {"tanh", {}, pointwise},
      {"sigmoid", {}, pointwise},
      {"dropout", {{"p", real, {0, 1, false, true}, 0.5}}, pointwise},
      {"max_pool1d", pooling, pool1d},
      {"avg_pool1d", pooling, pool1d},
      {"global_avg_pool", {}, global_avg_pool},
      {"flatten", {}, flatten},
  };
  return ops;
}

}  // namespace trainhost
