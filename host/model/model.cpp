#include "model/model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "text/text.hpp"

namespace trainhost {
namespace {

constexpr double kMaxSampleElements = 0x1p31;
constexpr double kMaxVariableElements = 0x1p42;

const Op& find_op(const Setting& layer) {
  const Setting* name = layer.kind == Setting::Kind::map ? layer.find("op") : &layer;
  if (name == nullptr || name->kind != Setting::Kind::scalar) {
    layer.reject("expected a layer such as `relu` or `{op: linear, out_features: 8}`");
  }
  std::vector<std::string> names;
  for (const Op& op : layer_ops()) names.push_back(op.name);
  return *std::ranges::find(layer_ops(), name->as_choice(names), &Op::name);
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

void name_layer(Layer& layer, const sdk::Program& program) {
  const Setting* given = layer.setting.find("name");
  layer.node.name = given == nullptr ? std::to_string(program.nodes.size()) : given->as_text();
  const std::string& name = layer.node.name;
  if (name.empty() || lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") !=
                          std::string::npos) {
    layer.reject("a name is letters, digits, _ and . only");
  }
  if (std::ranges::count(program.nodes, name, &sdk::Node::name) > 0) {
    layer.reject("an earlier layer is also called " + name + "; rename one");
  }
}

int32_t add_value(sdk::Program& program, sdk::Value value) {
  program.values.push_back(std::move(value));
  return static_cast<int32_t>(program.values.size() - 1);
}

// Returns the layer's output.
int32_t add_layer(const Setting& setting, int32_t input, int64_t classes, Model& model) {
  sdk::Program& program = model.program;
  const Op& op = find_op(setting);
  Layer layer{.setting = setting, .input = program.values[input].shape, .task_outputs = classes};
  layer.node.op = op.name;
  name_layer(layer, program);
  read_arguments(op, layer);
  op.infer(layer);
  check_size(layer, layer.output, "output", kMaxSampleElements);
  for (const LayerVariable& variable : layer.variables) {
    check_size(layer, variable.shape, variable.name, kMaxVariableElements);
    layer.node.variables.push_back(static_cast<int32_t>(program.variables.size()));
    program.variables.push_back(
        {layer.node.name + "." + variable.name, variable.shape, variable.is_parameter});
    model.initializers.push_back(variable.initializer);
  }
  layer.node.inputs = {input};
  layer.node.outputs = {add_value(program, {layer.node.name + ":output", layer.output})};
  return program.nodes.emplace_back(std::move(layer.node)).outputs[0];
}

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
  int32_t latest = program.inputs[0];
  for (const Setting& layer : layers.as_list()) latest = add_layer(layer, latest, classes, model);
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
