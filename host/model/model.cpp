#include "model/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "text/text.hpp"

namespace trainhost {
namespace {

constexpr double kMaxSampleElements = 0x1p31;
constexpr double kMaxVariableElements = 0x1p42;

// A container of layers, and no op: its input is added to its layers' output.
constexpr const char* kResidual = "residual";

std::string op_name(const Setting& layer) {
  const Setting* name = layer.kind == Setting::Kind::map ? layer.find("op") : &layer;
  if (name == nullptr || name->kind != Setting::Kind::scalar) {
    layer.reject("expected a layer such as `relu` or `{op: linear, out_features: 8}`");
  }
  std::vector<std::string> names;
  for (const Op& op : layer_ops()) names.push_back(op.name);
  names.emplace_back(kResidual);
  return name->as_choice(names);
}

sdk::Attribute attribute_of(const Argument& argument, const Setting* given, double fallback) {
  if (argument.type == Argument::Type::real) {
    return std::vector{given == nullptr ? fallback : given->as_real(argument.bounds)};
  }
  if (given == nullptr) return std::vector{static_cast<int64_t>(fallback)};
  if (argument.type == Argument::Type::on_off) return std::vector{int64_t{given->as_switch()}};
  return std::vector{given->as_integer(static_cast<int64_t>(argument.bounds.low),
                                       static_cast<int64_t>(argument.bounds.high))};
}

void read_arguments(const Op& op, Layer& layer) {
  std::vector<std::string> known{"op", "name"};
  for (const Argument& argument : op.arguments) {
    known.push_back(argument.name);
    const Setting* given = layer.setting.find(argument.name);
    if (given != nullptr || argument.default_value) {
      layer.node.attributes[argument.name] =
          attribute_of(argument, given, argument.default_value.value_or(0));
    }
  }
  for (const char* inferred : {"in_channels", "in_features", "num_features"}) {
    if (const Setting* size = layer.setting.find(inferred)) {
      size->reject("input sizes are inferred; remove it");
    }
  }
  if (layer.setting.kind == Setting::Kind::map) layer.setting.as_map(known);
}

void check_size(const Layer& layer, const sdk::Shape& shape, const std::string& what, double most) {
  double elements = 1;
  for (const int64_t size : shape) elements *= static_cast<double>(size);
  if (elements > most) {
    layer.reject(fmt::format("its {} {} has more than {:.0f} elements; make it smaller", what,
                             sdk::describe(shape), most));
  }
}

int32_t add_value(sdk::Program& program, sdk::Value value) {
  program.values.push_back(std::move(value));
  return static_cast<int32_t>(program.values.size() - 1);
}

// Each method returns the value that its layers end in.
class Builder {
 public:
  Builder(Model& model, int64_t classes)
      : model_(model), program_(model.program), classes_(classes) {}

  int32_t add_layers(const Setting& layers, const std::string& prefix, int32_t value) {
    for (size_t index = 0; index < layers.as_list().size(); ++index) {
      const Setting& setting = layers.items[index];
      Layer layer{
          .setting = setting, .input = program_.values[value].shape, .task_outputs = classes_};
      layer.node.op = op_name(setting);
      layer.node.inputs = {value};
      name_layer(layer, prefix, index);
      value = layer.node.op == kResidual ? add_residual(layer) : add_op(layer);
    }
    return value;
  }

 private:
  void name_layer(Layer& layer, const std::string& prefix, size_t index) {
    const Setting* given = layer.setting.find("name");
    const std::string name = given == nullptr ? std::to_string(index) : given->as_text();
    if (name.empty() || lowercase(name).find_first_not_of(
                            "abcdefghijklmnopqrstuvwxyz0123456789_.") != std::string::npos) {
      layer.reject("a name is letters, digits, _ and . only");
    }
    layer.node.name = prefix + name;
    if (!names_.insert(layer.node.name).second) {
      layer.reject("an earlier layer is also called " + name + "; rename one");
    }
  }

  int32_t add_op(Layer& layer) {
    const Op& op = *std::ranges::find(layer_ops(), layer.node.op, &Op::name);
    read_arguments(op, layer);
    op.infer(layer);
    check_size(layer, layer.output, "output", kMaxSampleElements);
    for (const LayerVariable& variable : layer.variables) {
      check_size(layer, variable.shape, variable.name, kMaxVariableElements);
      const std::string name = layer.node.name + "." + variable.name;
      if (!names_.insert(name).second) layer.reject(name + " is also another layer's; rename one");
      layer.node.variables.push_back(static_cast<int32_t>(program_.variables.size()));
      program_.variables.push_back({name, variable.shape, variable.is_parameter});
      model_.initializers.push_back(variable.initializer);
    }
    return add_node(layer);
  }

  int32_t add_residual(Layer& layer) {
    const std::vector<std::string> known{"op", "name", "layers"};
    if (layer.setting.kind == Setting::Kind::map) layer.setting.as_map(known);
    const Setting* inner = layer.setting.find("layers");
    if (inner == nullptr) layer.reject("layers is missing; write {op: residual, layers: [...]}");
    const int32_t branch = add_layers(*inner, layer.node.name + ".", layer.node.inputs[0]);
    layer.output = program_.values[branch].shape;
    if (layer.output != layer.input) {
      layer.reject(fmt::format("its layers turn {} into {}; they must keep the shape",
                               sdk::describe(layer.input), sdk::describe(layer.output)));
    }
    layer.node.op = "add";
    layer.node.inputs.push_back(branch);
    return add_node(layer);
  }

  int32_t add_node(Layer& layer) {
    layer.node.outputs = {add_value(program_, {layer.node.name + ":output", layer.output})};
    return program_.nodes.emplace_back(std::move(layer.node)).outputs[0];
  }

  Model& model_;
  sdk::Program& program_;
  int64_t classes_;
  std::set<std::string> names_;  // of layers and variables
};

sdk::Node optimizer_node(const Config& config) {
  sdk::Node node;
  node.name = "optimizer";
  if (config.optimizer.starts_with("sgd")) {
    node.op = "sgd";
    node.attributes = {{"momentum", std::vector{config.momentum}},
                       {"nesterov", std::vector{int64_t{config.optimizer == "sgd_nesterov"}}}};
  } else {
    node.op = config.optimizer;
    node.attributes = {
        {"beta1", std::vector{0.9}}, {"beta2", std::vector{0.999}}, {"eps", std::vector{1e-8}}};
  }
  return node;
}

}  // namespace

Model build_model(const Setting& layers, const sdk::Shape& sample_shape, int64_t classes,
                  const Config& config) {
  Model model;
  sdk::Program& program = model.program;
  program.inputs = {add_value(program, {"input", sample_shape})};
  program.targets = {add_value(program, {"target", {}, sdk::kInt64})};
  const int32_t latest = Builder(model, classes).add_layers(layers, "", program.inputs[0]);
  program.outputs = {latest};

  if (const sdk::Shape& shape = program.values[latest].shape; shape != sdk::Shape{classes}) {
    (layers.items.empty() ? layers : layers.items.back())
        .reject(fmt::format("the model's output is {}, but {} classes need [{}]; end it with {}"
                            "`linear`, with no out_features",
                            sdk::describe(shape), classes, classes,
                            shape.size() > 1 ? "`flatten` or `global_avg_pool`, then " : ""));
  }
  if (program.parameter_count() == 0) layers.reject("no layer has weights to train; add `linear`");
  program.loss.name = "loss";
  program.loss.op = "cross_entropy";
  program.loss.inputs = {latest, program.targets[0]};
  program.optimizer = optimizer_node(config);
  program.seed = config.seed;
  return model;
}

bool needs_two_samples(const sdk::Program& program) {
  return std::ranges::any_of(program.nodes, [&](const sdk::Node& node) {
    const sdk::Shape& shape = program.input_of(node).shape;
    return node.op == "batch_norm" && sdk::element_count(shape) == shape[0];
  });
}

}  // namespace trainhost
