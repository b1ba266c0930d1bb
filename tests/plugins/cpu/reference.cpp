#include "plugins/cpu/reference.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>
#include <trainhost/torch/loss.hpp>
#include <trainhost/torch/ops.hpp>

#include <algorithm>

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
  result.values[program.targets[0]] = at::tensor(samples.labels);
  const at::Tensor counters = at::tensor(kit::dropout_counters(program, step.settings.update, 0));
  kit::run_forward(program, result.variables, {step.groups, counters, false, true}, result.values);
  return result;
}

std::vector<float> floats(const at::Tensor& tensor) {
  const at::Tensor narrow = tensor.detach().to(at::kFloat).contiguous();
  return {narrow.data_ptr<float>(), narrow.data_ptr<float>() + narrow.numel()};
}

// Exact ties, as among a ReLU's zeros, are the same in any precision.
at::Tensor gaps_of(const sdk::Node& node, const at::Tensor& input) {
  at::Tensor gaps = input.abs();
  if (node.op == "max_pool1d") {
    const int64_t padding = node.integer("padding");
    const at::Tensor windows = at::constant_pad_nd(input, {padding, padding}, -1e30)
                                   .unfold(2, node.integer("kernel_size"), node.integer("stride"));
    gaps = windows.amax(-1, true) - windows;
  }
  return gaps.masked_fill(gaps == 0, 1e30);
}

}  // namespace

Tensors step_in_float64(const sdk::Program& program, const Weights& weights, const Samples& samples,
                        const sdk::Step& step) {
  const Evaluation exact = evaluate(program, weights, samples, step, at::kDouble);
  const at::Tensor loss = kit::loss_sum(program, {}, exact.values);
  loss.div(std::ssize(samples.labels)).backward();
  Tensors tensors{{"loss", floats(loss)}};
  for (size_t i = 0; i < weights.size(); ++i) {
    const sdk::Variable& variable = program.variables[i];
    tensors[variable.name] = floats(exact.variables[i]);
    if (variable.is_parameter)
      tensors["gradient/" + variable.name] = floats(exact.variables[i].grad());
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
    if (node.op != "relu" && node.op != "max_pool1d") continue;
    const at::Tensor& input = exact.values[node.inputs[0]];
    const auto error = (input - rounded.values[node.inputs[0]]).abs().max().item<double>();
    least = std::min(least, gaps_of(node, input).min().item<double>() / (error + 1e-30));
  }
  return least;
}

}  // namespace trainhost::testing
