#include "plugins/cpu/reference.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>
#include <trainhost/torch/backends.hpp>

#include <algorithm>

#include "loss.hpp"
#include "ops.hpp"

namespace trainhost::testing {
namespace {

struct Evaluation {
  std::vector<at::Tensor> variables;
  std::vector<at::Tensor> values;
};

Evaluation evaluate(const sdk::Program& program, const Weights& weights, const Samples& samples,
                    const sdk::Step& step, at::ScalarType type) {
  Evaluation result;
  for (size_t i = 0; i < weights.size(); ++i) {
    const sdk::Variable& variable = program.variables[i];
    result.variables.push_back(at::tensor(weights[i]).view(variable.shape).to(type).detach());
    result.variables.back().set_requires_grad(variable.is_parameter);
  }
  sdk::Shape shape = program.values[program.inputs[0]].shape;
  shape.insert(shape.begin(), -1);
  result.values.resize(program.values.size());
  result.values[program.inputs[0]] = at::tensor(samples.inputs).view(shape).to(type);
  result.values[program.targets[0]] =
      samples.targets.empty()
          ? at::tensor(samples.labels)
          : at::tensor(samples.targets).view({std::ssize(samples.labels), -1}).to(type);
  const at::Tensor counters = at::tensor(kit::dropout_counters(program, step.settings.update, 0));
  kit::ForwardMode mode{step.groups, counters, false, true};
  mode.constants = kit::constant_views(program, at::tensor(kit::constant_values(program)).to(type));
  kit::run_forward(program, result.variables, mode, result.values);
  return result;
}

std::vector<float> floats(const at::Tensor& tensor) {
  const at::Tensor narrow = tensor.detach().to(at::kFloat).contiguous();
  return {narrow.data_ptr<float>(), narrow.data_ptr<float>() + narrow.numel()};
}

// Undefined for a smooth op. Exact ties, as among a ReLU's zeros, are the same in any precision.
at::Tensor gaps_of(const sdk::Node& node, const Evaluation& exact) {
  if (node.inputs.empty()) return {};
  at::Tensor x = exact.values[node.inputs[0]];
  if (node.op == "less") {
    at::Tensor y = exact.values[node.inputs[1]];
    while (x.dim() < y.dim()) x = x.unsqueeze(1);
    while (y.dim() < x.dim()) y = y.unsqueeze(1);
    return (x - y).abs();
  }
  if (node.op == "amax") return exact.values[node.outputs[0]] - x;
  if (node.op == "round") return (x.remainder(1) - 0.5).abs();
  if (node.op == "relu" || node.op == "leaky_relu" || node.op == "elu") return x.abs();
  if (node.op == "relu6") return ((x - 3).abs() - 3).abs();
  if (node.op == "hardswish") return (x.abs() - 3).abs();
  if (node.op == "global_max_pool") return x.flatten(2).amax(-1, true) - x.flatten(2);
  if (node.op == "fake_quantize") {
    const at::Tensor& step = exact.variables[node.variables[0]];
    return (x.remainder(step) - (step / 2)).abs();
  }
  if (!node.op.starts_with("max_pool")) return {};
  const int64_t dimensions = x.dim() - 2;
  for (int64_t axis = 0; axis < dimensions; ++axis) {
    const int64_t padding = node.integers("padding")[axis];
    x = at::constant_pad_nd(x.transpose(2 + axis, -1), {padding, padding}, -1e30)
            .transpose(2 + axis, -1)
            .unfold(2 + axis, node.integers("kernel_size")[axis], node.integers("stride")[axis]);
  }
  x = x.flatten(2 + dimensions);
  return x.amax(-1, true) - x;
}

}  // namespace

Weights draw_weights(const Model& model, std::mt19937& random) {
  Weights weights = initial_weights(model);
  std::uniform_real_distribution<float> change(-0.4F, 0.4F);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (model.initializers[i].spread > 0) continue;
    for (float& weight : weights[i]) weight += change(random);
  }
  return weights;
}

Runner Runner::eager(const sdk::Program& program, const Arrays& weights, int64_t max_samples) {
  return {program, weights,
          kit::compile(program, {0, max_samples, "", "", {}}, {}, {}, sdk::Host(nullptr))};
}

Runner Runner::aot_eager(const sdk::Program& program, const Arrays& weights, int64_t max_samples) {
  return {program, weights,
          kit::compile(program, {0, max_samples, "", "", {}}, {}, kit::aot_eager(),
                       sdk::Host(nullptr))};
}

Tensors step_in_float64(const sdk::Program& program, const Weights& weights, const Samples& samples,
                        const sdk::Step& step) {
  const Evaluation exact = evaluate(program, weights, samples, step, at::kDouble);
  const at::Tensor loss = kit::loss_sum(program, exact.variables, exact.values);
  loss.div(int64_t{std::ssize(samples.labels)}).backward();
  Tensors tensors{{"loss", floats(loss)}};
  for (size_t i = 0; i < weights.size(); ++i) {
    const sdk::Variable& variable = program.variables[i];
    tensors[variable.name] = floats(exact.variables[i]);
    if (!variable.is_parameter) continue;
    const at::Tensor& gradient = exact.variables[i].grad();
    tensors["gradient/" + variable.name] =
        gradient.defined() ? floats(gradient) : std::vector<float>(weights[i].size());
  }
  return tensors;
}

double distance_from_kinks(const sdk::Program& program, const Weights& weights,
                           const Samples& samples, const sdk::Step& step) {
  const c10::NoGradGuard no_gradients;
  const Evaluation exact = evaluate(program, weights, samples, step, at::kDouble);
  const Evaluation rounded = evaluate(program, weights, samples, step, at::kFloat);
  double least = 1e30;
  for (const sdk::Node& node : program.nodes) {
    const at::Tensor gaps = gaps_of(node, exact);
    if (!gaps.defined()) continue;
    const at::Tensor& input = exact.values[node.inputs[0]];
    const auto error = (input - rounded.values[node.inputs[0]]).abs().max().item<double>();
    least =
        std::min(least, gaps.masked_fill(gaps == 0, 1e30).min().item<double>() / (error + 1e-30));
  }
  return least;
}

}  // namespace trainhost::testing
