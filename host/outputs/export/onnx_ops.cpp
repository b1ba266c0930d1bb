// Writes each of the program's ops as ONNX nodes.
#include <fmt/format.h>
#include <trainhost/sdk/quantization.hpp>

#include <cmath>
#include <numbers>

#include "base/failure.hpp"
#include "model/quantized_rewrite.hpp"
#include "outputs/export/onnx.hpp"

namespace trainhost {
namespace {

using onnx_graph::Attributes;
using onnx_graph::Type;
using Integers = std::vector<int64_t>;
using Name = std::string;

Integers list(const sdk::Node& node, const char* attribute) {
  return {node.integers(attribute).begin(), node.integers(attribute).end()};
}

class Lowering {
 public:
  Lowering(const sdk::Program& program, const Weights& weights)
      : program_(program),
        weights_(weights),
        grids_(grids_of(program)),
        names_(program.values.size()) {}

  onnx_graph::Graph run() {
    names_[program_.inputs[0]] = "input";
    for (const sdk::Node& node : program_.nodes) {
      node_ = &node;
      serial_ = 0;
      names_[node.outputs[0]] = lower(names_[node.inputs[0]]);
    }
    graph_.nodes.push_back({"Identity", {names_[program_.outputs[0]]}, {"output"}, {}});
    graph_.input_shape = program_.values[program_.inputs[0]].shape;
    graph_.output_shape = program_.values[program_.outputs[0]].shape;
    return std::move(graph_);
  }

 private:
  Name fresh(std::string_view what) {
    return fmt::format("{}/{}_{}", node_->name, what, serial_++);
  }

  Name op(const char* type, std::vector<Name> inputs, Attributes attributes = {}) {
    graph_.nodes.push_back({type, std::move(inputs), {fresh(type)}, std::move(attributes)});
    return graph_.nodes.back().outputs[0];
  }

  template <class Element>
  Name constant(Type type, const Integers& shape, const std::vector<Element>& values,
                const Name& name = "") {
    graph_.constants.push_back(
        {name.empty() ? fresh("constant") : name,
         type,
         shape,
         {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)}});
    return graph_.constants.back().name;
  }

  Name real(double value) {
    return constant(Type::float32, {}, std::vector{static_cast<float>(value)});
  }
  Name integers(const Integers& values) {
    return constant(Type::int64, {std::ssize(values)}, values);
  }
  const std::vector<float>& values(size_t position) const {
    return weights_[node_->variables.at(position)];
  }
  const sdk::Variable& about(size_t position) const {
    return program_.variables[node_->variables.at(position)];
  }
  Name variable(size_t position) {
    return constant(Type::float32, about(position).shape, values(position), about(position).name);
  }
  const sdk::Shape& in_shape() const { return program_.input_of(*node_).shape; }
  const sdk::Shape& out_shape() const { return program_.output_of(*node_).shape; }

  Name transpose(const Name& x, const Integers& order) {
    return op("Transpose", {x}, {{"perm", order}});
  }

  // `shape` is a sample's; a 0 keeps a size.
  Name reshape(const Name& x, Integers shape) {
    shape.insert(shape.begin(), 0);
    return op("Reshape", {x, integers(shape)});
  }

  // A variable as whole multiples of a step for each of its rows.
  template <class Whole>
  Name dequantized(Type type, size_t position, const std::vector<float>& steps) {
    const std::vector<float>& reals = values(position);
    std::vector<Whole> levels(reals.size());
    for (size_t i = 0; i < reals.size(); ++i)
      levels[i] =
          static_cast<Whole>(std::lround(reals[i] / steps[i / (reals.size() / steps.size())]));
    return op("DequantizeLinear",
              {constant(type, about(position).shape, levels, about(position).name),
               constant(Type::float32, {std::ssize(steps)}, steps),
               constant(type, {std::ssize(steps)}, std::vector<Whole>(steps.size()))},
              {{"axis", int64_t{0}}});
  }

  // The input, the weight, and any bias.
  std::vector<Name> product_inputs(const Name& x) {
    const bool has_bias = node_->integer("bias") != 0;
    if (!node_->attributes.contains("weight_bits"))
      return has_bias ? std::vector{x, variable(0), variable(1)} : std::vector{x, variable(0)};
    std::vector<float> steps = values(node_->variables.size() - 1);
    std::vector inputs{x, dequantized<int8_t>(Type::int8, 0, steps)};
    for (float& step : steps) step *= weights_[grids_[node_->inputs[0]]->variables[0]][0];
    if (has_bias) inputs.push_back(dequantized<int32_t>(Type::int32, 1, steps));
    return inputs;
  }

  Name affine(const std::vector<Name>& inputs) {
    const Name product = op("MatMul", {inputs[0], transpose(inputs[1], {1, 0})});
    return inputs.size() > 2 ? op("Add", {product, inputs[2]}) : product;
  }

  Attributes window() const {
    Integers pads = list(*node_, "padding");
    for (size_t axis = 0, axes = pads.size(); axis < axes; ++axis)
      pads.push_back(pads[axis] + (node_->attributes.contains("extra_padding")
                                       ? node_->integers("extra_padding")[axis]
                                       : 0));
    Attributes attributes{{"kernel_shape", list(*node_, "kernel_size")},
                          {"strides", list(*node_, "stride")},
                          {"pads", pads}};
    if (node_->op.starts_with("avg")) attributes["count_include_pad"] = int64_t{1};
    if (node_->op.starts_with("conv")) {
      attributes["dilations"] = list(*node_, "dilation");
      attributes["group"] = node_->integer("groups");
    }
    return attributes;
  }

  Name fake_quantize(Name x) {
    const float step = values(0)[0];
    const auto [low, high] = sdk::activation_levels(*node_);
    if (node_->integer("bits") < 8)
      x = op("Clip",
             {x, real(static_cast<double>(low) * step), real(static_cast<double>(high) * step)});
    const Name scale = real(step);
    const Name zero =
        constant(Type::uint8, {}, std::vector<uint8_t>{low < 0 ? uint8_t{128} : uint8_t{0}});
    return op("DequantizeLinear", {op("QuantizeLinear", {x, scale, zero}), scale, zero});
  }

  Name attention(const Name& x) {
    const int64_t heads = node_->integer("num_heads");
    const int64_t width = in_shape()[1] / heads;
    const Name all = reshape(affine({x, variable(0), variable(1)}), {0, 3, heads, width});
    const auto part = [&](int64_t index, const Integers& order) {
      return transpose(
          op("Gather", {all, constant(Type::int64, {}, Integers{index})}, {{"axis", int64_t{2}}}),
          order);
    };
    const Name scores = op("Mul", {op("MatMul", {part(0, {0, 2, 1, 3}), part(1, {0, 2, 3, 1})}),
                                   real(1 / std::sqrt(width))});
    const Name mixed = op("MatMul", {op("Softmax", {scores}), part(2, {0, 2, 1, 3})});
    return affine({reshape(transpose(mixed, {0, 2, 1, 3}), in_shape()), variable(2), variable(3)});
  }

  // These parts of each direction's four variables, end to end, with the gates in ONNX's order.
  Name gates(int64_t level, const Integers& parts) {
    const Integers order = node_->op == "lstm" ? Integers{0, 3, 1, 2} : Integers{1, 0, 2};
    const int64_t directions = 1 + node_->integer("bidirectional");
    std::vector<float> all;
    for (int64_t direction = 0; direction < directions; ++direction) {
      for (const int64_t part : parts) {
        const std::vector<float>& own = values((4 * ((level * directions) + direction)) + part);
        const int64_t size = std::ssize(own) / std::ssize(order);
        for (const int64_t gate : order)
          all.insert(all.end(), own.begin() + (gate * size), own.begin() + ((gate + 1) * size));
      }
    }
    Integers shape = about((4 * level * directions) + parts[0]).shape;
    shape[0] *= std::ssize(parts);
    shape.insert(shape.begin(), directions);
    return constant(Type::float32, shape, all);
  }

  Name recurrent(const Name& x) {
    Attributes attributes{
        {"hidden_size", node_->integer("hidden_size")},
        {"direction", node_->integer("bidirectional") != 0 ? "bidirectional" : "forward"}};
    if (node_->op == "gru") attributes["linear_before_reset"] = int64_t{1};
    Name flow = transpose(x, {2, 0, 1});  // [time][sample][feature]
    for (int64_t level = 0; level < node_->integer("num_layers"); ++level) {
      const std::vector inputs{flow, gates(level, {0}), gates(level, {1}), gates(level, {2, 3})};
      const std::vector outputs{fresh("states"), fresh("ends")};
      graph_.nodes.push_back({node_->op == "lstm" ? "LSTM" : "GRU", inputs, outputs, attributes});
      if (level + 1 == node_->integer("num_layers") && node_->integer("return_sequences") == 0)
        return reshape(transpose(outputs[1], {1, 0, 2}), out_shape());
      flow = reshape(transpose(outputs[0], {0, 2, 1, 3}), {0, out_shape()[0]});
    }
    return transpose(flow, {1, 2, 0});
  }

  Name upsample(const Name& x) {
    const bool is_nearest = node_->text("mode") == "nearest";
    const Name sizes =
        op("Concat", {op("Shape", {x}, {{"end", int64_t{2}}}), integers(list(*node_, "size"))},
           {{"axis", int64_t{0}}});
    return op("Resize", {x, "", "", sizes},
              {{"mode", node_->text("mode")},
               {"nearest_mode", "floor"},
               {"coordinate_transformation_mode", is_nearest ? "asymmetric" : "half_pixel"}});
  }

  Name pad(const Name& x) {
    Integers pads(2 * (in_shape().size() + 1));
    pads[in_shape().size()] = node_->integers("padding")[0];
    pads.back() = node_->integers("padding")[1];
    return op("Pad", {x, integers(pads)},
              {{"mode", node_->text("mode") == "constant" ? "constant" : "edge"}});
  }

  Name lower(const Name& x) {
    static const std::map<std::string, const char*> alike{
        {"relu", "Relu"},         {"tanh", "Tanh"},           {"sigmoid", "Sigmoid"},
        {"softplus", "Softplus"}, {"hardswish", "HardSwish"}, {"flatten", "Flatten"},
        {"add", "Add"},           {"subtract", "Sub"}};
    const std::string& kind = node_->op;
    const auto number = [&](const char* attribute) {
      return static_cast<float>(node_->real(attribute));
    };
    std::vector<Name> inputs(node_->inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = names_[node_->inputs[i]];
    if (alike.contains(kind)) return op(alike.at(kind), inputs);
    if (kind == "dropout") return x;
    if (kind == "fake_quantize") return fake_quantize(x);
    if (kind.starts_with("conv")) return op("Conv", product_inputs(x), window());
    if (kind == "linear")
      return in_shape().size() == 1 ? op("Gemm", product_inputs(x), {{"transB", int64_t{1}}})
                                    : affine(product_inputs(x));
    if (kind.starts_with("max_pool")) return op("MaxPool", {x}, window());
    if (kind.starts_with("avg_pool")) return op("AveragePool", {x}, window());
    if (kind.starts_with("global_"))
      return op("Flatten",
                {op(kind == "global_avg_pool" ? "GlobalAveragePool" : "GlobalMaxPool", {x})});
    if (kind == "batch_norm")
      return op("BatchNormalization", {x, variable(0), variable(1), variable(2), variable(3)},
                {{"epsilon", number("eps")}});
    if (kind == "layer_norm")
      return op("LayerNormalization", {x, variable(0), variable(1)}, {{"epsilon", number("eps")}});
    if (kind == "relu6") return op("Clip", {x, real(0), real(6)});
    if (kind == "leaky_relu") return op("LeakyRelu", {x}, {{"alpha", number("negative_slope")}});
    if (kind == "elu") return op("Elu", {x}, {{"alpha", number("alpha")}});
    if (kind == "silu") return op("Mul", {x, op("Sigmoid", {x})});
    if (kind == "gelu")
      return op(
          "Mul",
          {op("Mul",
              {x, op("Add", {op("Erf", {op("Div", {x, real(std::numbers::sqrt2)})}), real(1)})}),
           real(0.5)});
    if (kind == "concat") return op("Concat", inputs, {{"axis", 1 + node_->integer("dim")}});
    if (kind == "position_embedding") return op("Add", {x, variable(0)});
    if (kind == "transpose") return transpose(x, {0, 2, 1});
    if (kind == "reshape") return reshape(x, out_shape());
    if (kind == "attention") return attention(x);
    if (kind == "lstm" || kind == "gru") return recurrent(x);
    if (kind == "upsample") return upsample(x);
    if (kind == "pad") return pad(x);
    reject("layer {} ({}) has no ONNX form here; export it with the trainhost that trained it",
           node_->name, kind);
  }

  const sdk::Program& program_;
  const Weights& weights_;
  std::vector<const sdk::Node*> grids_;
  std::vector<Name> names_;  // of the values
  onnx_graph::Graph graph_;
  const sdk::Node* node_ = nullptr;
  int serial_ = 0;
};

}  // namespace

onnx_graph::Graph lower_to_onnx(const sdk::Program& program, const Weights& weights) {
  return Lowering(program, weights).run();
}

}  // namespace trainhost
