#include "model/model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "model/graph.hpp"
#include "model/layer_rows.hpp"
#include "model/rewriting.hpp"

namespace trainhost {
namespace {

sdk::Node optimizer_node(const ModelSettings& config) {
  sdk::Node node;
  node.name = "optimizer";
  if (config.optimizer.starts_with("sgd")) {
    node.op = "sgd";
    node.attributes = {{"momentum", std::vector{config.momentum}},
                       {"nesterov", std::vector{int64_t{config.optimizer == "sgd_nesterov"}}}};
  } else if (config.is_lbfgs()) {
    node.op = "sgd";  // which is never run: the host takes the gradients
    node.attributes = {{"momentum", std::vector{0.0}}, {"nesterov", std::vector{int64_t{0}}}};
  } else if (config.optimizer == "rmsprop") {
    node.op = config.optimizer;
    node.attributes = {{"alpha", std::vector{config.rmsprop_alpha}},
                       {"momentum", std::vector{config.momentum}},
                       {"eps", std::vector{config.optimizer_eps.value_or(0.0316)}}};
  } else {
    node.op = config.is_ridge() ? "adamw" : config.optimizer;
    node.attributes = {{"beta1", std::vector{config.betas.at(0)}},
                       {"beta2", std::vector{config.betas.at(1)}},
                       {"eps", std::vector{config.optimizer_eps.value_or(1e-8)}}};
  }
  if (config.ema_decay > 0) node.attributes["ema_decay"] = std::vector{config.ema_decay};
  return node;
}

sdk::Node loss_node(const LossSettings& config) {
  sdk::Node node;
  node.name = "loss";
  node.op = config.loss_op();
  if (node.op == "huber") node.attributes["delta"] = std::vector{config.huber_delta};
  if (node.op == "gaussian_nll") node.attributes["eps"] = std::vector{kLeastVariance};
  if (node.op == "quantile") node.attributes["quantiles"] = config.quantiles;
  if (config.label_smoothing > 0)
    node.attributes["label_smoothing"] = std::vector{config.label_smoothing};
  if (config.ensemble_size > 1) node.attributes["members"] = std::vector{config.ensemble_size};
  if (config.lambda_reg > 0) node.attributes["penalty"] = std::vector{config.lambda_reg};
  return node;
}

// Layers that use $members give every member's outputs themselves, and so may share weights.
bool has_own_members(const Setting& layers) {
  return layers.text.find("$members") != std::string::npos ||
         std::ranges::any_of(layers.items, has_own_members);
}

void check_output(const Setting& layers, const sdk::Shape& shape, const sdk::Shape& sample_shape,
                  const sdk::Shape& wanted, const ModelSettings& config) {
  const bool rebuilds = config.task.reconstructs();
  const int64_t outputs = wanted[0];
  if (shape == wanted || (rebuilds && shape == sample_shape)) return;
  const Setting& last = layers.items.empty() ? layers : layers.items.back();
  if (rebuilds) {
    last.reject(fmt::format(
        "the model's output is {}, but an autoencoder must give back its input's {}, or that "
        "flattened; one that halves the length n times needs frames of a multiple of 2^n",
        sdk::describe(shape), sdk::describe(sample_shape)));
  }
  if (config.task.labels_steps()) {
    last.reject(fmt::format(
        "the model's output is {}, but {} classes at each of {} steps need {}; choose tcn_steps, "
        "or "
        "keep the length with `padding: same` and end with `{{op: conv1d, kernel_size: 1}}`",
        sdk::describe(shape), outputs, wanted[1], sdk::describe(wanted)));
  }
  last.reject(fmt::format(
      "the model's output is {}, but {} [{}]; end it with {}`linear`, with no out_features",
      sdk::describe(shape),
      config.task.predicts_labels()
          ? fmt::format("{} {} need", outputs, config.task.classifies() ? "classes" : "labels")
          : "the targets and the loss need",
      outputs, shape.size() > 1 ? "`flatten` or `global_avg_pool`, then " : ""));
}

}  // namespace

sdk::Program start_program(const sdk::Shape& sample_shape, int64_t answers,
                           const ModelSettings& config) {
  sdk::Program program;
  program.loss = loss_node(config);
  program.optimizer = optimizer_node(config);
  program.seed = config.seed;
  program.values = {{"input", sample_shape}, {"target", {answers}}};
  if (config.task.classifies()) program.values[1] = {"target", {}, sdk::kInt64};
  if (config.task.labels_steps()) program.values[1].shape = {sample_shape.back()};
  program.inputs = {0};
  program.targets = {1};
  return program;
}

Model adopt_program(sdk::Program program, const ModelSettings& config) {
  program.optimizer = optimizer_node(config);
  Model model{std::move(program), {}, {}};
  model.groups = assign_groups(config, model.program);
  return model;
}

int64_t member_outputs(int64_t answers, const LossSettings& config) {
  if (config.loss_op() == "gaussian_nll") return 2 * answers;
  return config.loss_op() == "quantile" ? answers * std::ssize(config.quantiles) : answers;
}

sdk::Shape member_output_shape(const sdk::Shape& sample_shape, int64_t answers,
                               const LossSettings& config) {
  sdk::Shape shape{member_outputs(answers, config)};
  if (config.task.labels_steps()) shape.push_back(sample_shape.back());
  return shape;
}

Model build_model(const Setting& layers, const sdk::Shape& sample_shape, int64_t answers,
                  const ModelSettings& config) {
  Model model;
  sdk::Program& program = model.program = start_program(sample_shape, answers, config);

  const sdk::Shape outputs = member_output_shape(sample_shape, answers, config);
  GraphBuilder builder(model, outputs[0], config);
  std::vector<int32_t> ends;
  const int64_t copies = has_own_members(layers) ? 1 : config.ensemble_size;
  sdk::Shape wanted = outputs;
  wanted[0] *= config.ensemble_size / copies;
  for (int64_t member = 0; member < copies; ++member) {
    const std::string prefix = copies == 1 ? "" : fmt::format("members.{}.", member);
    ends.push_back(builder.add_layers(layers, prefix, program.inputs[0]));
    check_output(layers, program.values[ends.back()].shape, sample_shape, wanted, config);
  }
  if (program.parameter_count() == 0) layers.reject("no layer has weights to train; add `linear`");
  program.outputs = {ends.size() == 1 ? ends[0] : builder.add_concat("members", ends, 0)};
  program.loss.inputs = {program.outputs[0], program.targets[0]};
  prune(program);
  model.groups = assign_groups(config, program);
  return model;
}

bool needs_two_samples(const sdk::Program& program) {
  return std::ranges::any_of(program.nodes, [&](const sdk::Node& node) {
    if (node.op == "batch_mean") return node.integer("unbiased_for") == 1;
    if (node.op != "batch_norm") return false;
    const sdk::Shape& shape = program.input_of(node).shape;
    return sdk::element_count(shape) == shape[0];
  });
}

int64_t parameter_count(const sdk::Program& program, const sdk::Node& node) {
  int64_t count = 0;
  for (const int32_t index : node.variables) {
    const sdk::Variable& variable = program.variables[index];
    if (variable.is_parameter) count += sdk::element_count(variable.shape);
  }
  return count;
}

std::vector<std::string> layer_table(const sdk::Program& program,
                                     const std::vector<std::string>& precisions) {
  size_t width = 5;
  size_t op_width = 18;
  const std::vector<LayerRow> rows = layer_rows(program);
  for (const LayerRow& row : rows) {
    width = std::max(width, row.name.size());
    op_width = std::max(op_width, row.op.size());
  }
  std::vector<std::string> lines;
  const auto add = [&](const std::string& name, const std::string& op, const std::string& output,
                       const std::string& parameters, const std::string& precision) {
    lines.push_back(fmt::format("{:<{}}  {:<{}}  {:<16}{:>10}{}", name, width, op, op_width, output,
                                parameters, precisions.empty() ? "" : "  " + precision));
  };
  add("Layer", "Op", "Output", "Parameters", "Precision");
  for (size_t i = 0; i < rows.size(); ++i) {
    const LayerRow& row = rows[i];
    add(row.name, row.op, sdk::describe(program.output_of(program.nodes[row.nodes.back()]).shape),
        format_count(row.parameters), precisions.empty() ? "" : precisions[i]);
  }
  return lines;
}

}  // namespace trainhost
