// Writes ABI 1.0's layers as ONNX nodes.
#include <trainhost/sdk/quantization.hpp>

#include <cmath>
#include <numbers>

#include "model/fixed_values.hpp"
#include "outputs/export/onnx.hpp"
#include "outputs/export/onnx_writer.hpp"

namespace trainhost {
namespace {

using onnx_graph::Attributes;
using onnx_graph::Type;
using Integers = std::vector<int64_t>;
using Name = std::string;

Name onnx_rounding(OnnxWriter& out, const sdk::Node& quantizer, Name x) {
  const float step = out.weights[quantizer.variables[0]][0];
  const auto [low, high] = sdk::activation_levels(quantizer);
  if (quantizer.integer("bits") < 8)
    x = out.op("Clip", {x, out.real(static_cast<double>(low) * step),
                        out.real(static_cast<double>(high) * step)});
  const Name scale = out.real(step);
  const Name zero =
      out.constant(Type::uint8, {}, std::vector<uint8_t>{low < 0 ? uint8_t{128} : uint8_t{0}});
  return out.op("DequantizeLinear", {out.op("QuantizeLinear", {x, scale, zero}), scale, zero});
}

// The input, the weight, and any bias.
std::vector<Name> product_inputs(OnnxWriter& out, const Name& x) {
  const bool has_bias = out.node().integer("bias") != 0;
  if (!out.node().attributes.contains("weight_bits"))
    return has_bias ? std::vector{x, out.variable(0), out.variable(1)}
                    : std::vector{x, out.variable(0)};
  std::vector<float> steps = out.values(out.node().variables.size() - 1);
  const sdk::Node& grid = out.input_grid();
  // ONNX Runtime rounds a MatMul's input to steps of its own, unless that has just been
  // dequantized.
  const bool restates_grid = out.node().op == "linear" && out.in_shape().size() > 1 &&
                             grid.outputs[0] != out.node().inputs[0];
  std::vector inputs{restates_grid ? onnx_rounding(out, grid, x) : x,
                     out.dequantized(Type::int8, 0, steps)};
  for (float& step : steps) step *= out.weights[grid.variables[0]][0];
  if (has_bias) inputs.push_back(out.dequantized(Type::int32, 1, steps));
  return inputs;
}

Name onnx_affine(OnnxWriter& out, const std::vector<Name>& inputs) {
  const Name product = out.op("MatMul", {inputs[0], out.transpose(inputs[1], {1, 0})});
  return inputs.size() > 2 ? out.op("Add", {product, inputs[2]}) : product;
}

Attributes onnx_window(OnnxWriter& out) {
  Integers pads = out.list("padding");
  for (size_t axis = 0, axes = pads.size(); axis < axes; ++axis)
    pads.push_back(pads[axis] + (out.node().attributes.contains("extra_padding")
                                     ? out.node().integers("extra_padding")[axis]
                                     : 0));
  Attributes attributes{
      {"kernel_shape", out.list("kernel_size")}, {"strides", out.list("stride")}, {"pads", pads}};
  if (out.node().op.starts_with("avg")) attributes["count_include_pad"] = int64_t{1};
  if (out.node().op.starts_with("conv")) {
    attributes["dilations"] = out.list("dilation");
    attributes["group"] = out.node().integer("groups");
  }
  return attributes;
}

Name onnx_attention(OnnxWriter& out, const Name& x) {
  const int64_t heads = out.node().integer("num_heads");
  const int64_t width = out.in_shape()[1] / heads;
  const Name all =
      out.reshape(onnx_affine(out, {x, out.variable(0), out.variable(1)}), {0, 3, heads, width});
  const auto part = [&](int64_t index, const Integers& order) {
    return out.transpose(out.op("Gather", {all, out.constant(Type::int64, {}, Integers{index})},
                                {{"axis", int64_t{2}}}),
                         order);
  };
  const Name scores =
      out.op("Mul", {out.op("MatMul", {part(0, {0, 2, 1, 3}), part(1, {0, 2, 3, 1})}),
                     out.real(1 / std::sqrt(width))});
  const Name mixed = out.op("MatMul", {out.op("Softmax", {scores}), part(2, {0, 2, 1, 3})});
  return onnx_affine(out, {out.reshape(out.transpose(mixed, {0, 2, 1, 3}), out.in_shape()),
                           out.variable(2), out.variable(3)});
}

// These parts of each direction's four variables, end to end, with the gates in ONNX's order.
Name onnx_gates(OnnxWriter& out, int64_t level, const Integers& parts) {
  const Integers order = out.node().op == "lstm" ? Integers{0, 3, 1, 2} : Integers{1, 0, 2};
  const int64_t directions = 1 + out.node().integer("bidirectional");
  std::vector<float> all;
  for (int64_t direction = 0; direction < directions; ++direction) {
    for (const int64_t part : parts) {
      const std::vector<float>& own = out.values((4 * ((level * directions) + direction)) + part);
      const int64_t size = std::ssize(own) / std::ssize(order);
      for (const int64_t gate : order)
        all.insert(all.end(), own.begin() + (gate * size), own.begin() + ((gate + 1) * size));
    }
  }
  Integers shape = out.about((4 * level * directions) + parts[0]).shape;
  shape[0] *= std::ssize(parts);
  shape.insert(shape.begin(), directions);
  return out.constant(Type::float32, shape, all);
}

Name onnx_recurrence(OnnxWriter& out, const Name& x) {
  Attributes attributes{
      {"hidden_size", out.node().integer("hidden_size")},
      {"direction", out.node().integer("bidirectional") != 0 ? "bidirectional" : "forward"}};
  if (out.node().op == "gru") attributes["linear_before_reset"] = int64_t{1};
  Name flow = out.transpose(x, {2, 0, 1});  // [time][sample][feature]
  for (int64_t level = 0; level < out.node().integer("num_layers"); ++level) {
    const std::vector inputs{flow, onnx_gates(out, level, {0}), onnx_gates(out, level, {1}),
                             onnx_gates(out, level, {2, 3})};
    const std::vector outputs =
        out.op_pair(out.node().op == "lstm" ? "LSTM" : "GRU", inputs, attributes);
    if (level + 1 == out.node().integer("num_layers") &&
        out.node().integer("return_sequences") == 0)
      return out.reshape(out.transpose(outputs[1], {1, 0, 2}), out.out_shape());
    flow = out.reshape(out.transpose(outputs[0], {0, 2, 1, 3}), {0, out.out_shape()[0]});
  }
  return out.transpose(flow, {1, 2, 0});
}

Name onnx_upsample(OnnxWriter& out, const Name& x) {
  const bool is_nearest = out.node().text("mode") == "nearest";
  const Name sizes = out.op(
      "Concat", {out.op("Shape", {x}, {{"end", int64_t{2}}}), out.integers(out.list("size"))},
      {{"axis", int64_t{0}}});
  return out.op("Resize", {x, "", "", sizes},
                {{"mode", out.node().text("mode")},
                 {"nearest_mode", "floor"},
                 {"coordinate_transformation_mode", is_nearest ? "asymmetric" : "half_pixel"}});
}

Name onnx_pad(OnnxWriter& out, const Name& x) {
  Integers pads(2 * (out.in_shape().size() + 1));
  pads[out.in_shape().size()] = out.node().integers("padding")[0];
  pads.back() = out.node().integers("padding")[1];
  return out.op("Pad", {x, out.integers(pads)},
                {{"mode", out.node().text("mode") == "constant" ? "constant" : "edge"}});
}

}  // namespace

Name write_onnx_layer(OnnxWriter& out) {
  if (!is_plain_layer(out.node())) return write_onnx_primitive(out);
  static const std::map<std::string, const char*> alike{
      {"relu", "Relu"},         {"tanh", "Tanh"},           {"sigmoid", "Sigmoid"},
      {"softplus", "Softplus"}, {"hardswish", "HardSwish"}, {"flatten", "Flatten"},
      {"add", "Add"},           {"subtract", "Sub"}};
  const std::string& kind = out.node().op;
  const auto number = [&](const char* attribute) {
    return static_cast<float>(out.node().real(attribute));
  };
  std::vector<Name> inputs(out.node().inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = kind == "concat" ? out.batched(i) : out.input(i);
  const Name& x = inputs[0];
  if (alike.contains(kind)) return out.op(alike.at(kind), inputs);
  if (kind == "dropout") return x;
  if (kind == "fake_quantize") return onnx_rounding(out, out.node(), x);
  if (kind.starts_with("conv")) return out.op("Conv", product_inputs(out, x), onnx_window(out));
  if (kind == "linear")
    return out.in_shape().size() == 1
               ? out.op("Gemm", product_inputs(out, x), {{"transB", int64_t{1}}})
               : onnx_affine(out, product_inputs(out, x));
  if (kind.starts_with("max_pool")) return out.op("MaxPool", {x}, onnx_window(out));
  if (kind.starts_with("avg_pool")) return out.op("AveragePool", {x}, onnx_window(out));
  if (kind.starts_with("global_"))
    return out.op("Flatten",
                  {out.op(kind == "global_avg_pool" ? "GlobalAveragePool" : "GlobalMaxPool",
                          {out.in_shape().size() > 3 ? out.reshape(x, {0, -1}) : x})});
  if (kind == "batch_norm")
    return out.op("BatchNormalization",
                  {x, out.variable(0), out.variable(1), out.variable(2), out.variable(3)},
                  {{"epsilon", number("eps")}});
  if (kind == "layer_norm")
    return out.op("LayerNormalization", {x, out.variable(0), out.variable(1)},
                  {{"epsilon", number("eps")}});
  if (kind == "relu6") return out.op("Clip", {x, out.real(0), out.real(6)});
  if (kind == "leaky_relu") return out.op("LeakyRelu", {x}, {{"alpha", number("negative_slope")}});
  if (kind == "elu") return out.op("Elu", {x}, {{"alpha", number("alpha")}});
  if (kind == "silu") return out.op("Mul", {x, out.op("Sigmoid", {x})});
  if (kind == "gelu")
    return out.op(
        "Mul",
        {out.op(
             "Mul",
             {x, out.op("Add", {out.op("Erf", {out.op("Div", {x, out.real(std::numbers::sqrt2)})}),
                                out.real(1)})}),
         out.real(0.5)});
  if (kind == "concat") return out.op("Concat", inputs, {{"axis", 1 + out.node().integer("dim")}});
  if (kind == "position_embedding") return out.op("Add", {x, out.variable(0)});
  if (kind == "transpose") return out.transpose(x, {0, 2, 1});
  if (kind == "reshape") return out.reshape(x, out.out_shape());
  if (kind == "attention") return onnx_attention(out, x);
  if (kind == "lstm" || kind == "gru") return onnx_recurrence(out, x);
  if (kind == "upsample") return onnx_upsample(out, x);
  return kind == "pad" ? onnx_pad(out, x) : write_onnx_primitive(out);
}

bool has_onnx_form(const sdk::Program& program, const sdk::Node& node) {
  if (node.op == "upsample") return program.input_of(node).shape.size() <= 3;
  return (is_plain_layer(node) && node.integer_or("causal", 0) == 0) || has_onnx_operator(node);
}

onnx_graph::Graph lower_to_onnx(const sdk::Program& program, const Weights& weights) {
  const std::optional<Network> own = in_forms(program, weights, has_onnx_form);
  return OnnxWriter(own ? own->program : program, own ? own->weights : weights)
      .write_all(write_onnx_layer);
}

}  // namespace trainhost
