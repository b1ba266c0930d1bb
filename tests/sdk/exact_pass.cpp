#include "sdk/exact_pass.hpp"

#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros_like.h>

#include "ops.hpp"

namespace trainhost::testing {

PassInputs leaves_of(const sdk::Program& program, const PassInputs& inputs) {
  PassInputs leaves = inputs;
  leaves.samples = inputs.samples.clone().requires_grad_();
  for (size_t i = 0; i < inputs.variables.size(); ++i)
    leaves.variables[i] =
        inputs.variables[i].clone().requires_grad_(program.variables[i].is_parameter);
  return leaves;
}

Results results_of(const sdk::Program& program, const PassInputs& leaves,
                   const at::Tensor& output) {
  if (output.requires_grad())
    output.flatten().dot(at::arange(1, output.numel() + 1, at::kDouble).square().sin()).backward();
  const auto gradient = [](const at::Tensor& leaf) {
    return leaf.grad().defined() ? leaf.grad() : at::zeros_like(leaf);
  };
  Results results{{"output", output.detach()}, {"gradient/input", gradient(leaves.samples)}};
  for (size_t i = 0; i < leaves.variables.size(); ++i) {
    results[program.variables[i].name] = leaves.variables[i].detach();
    results["gradient/" + program.variables[i].name] = gradient(leaves.variables[i]);
  }
  return results;
}

Results exact_pass(const sdk::Program& program, const PassInputs& inputs) {
  const PassInputs leaves = leaves_of(program, inputs);
  const std::vector<ThGroup> groups(program.group_count,
                                    {0, 0, 0, 0, inputs.frozen_statistics ? 1 : 0});
  const auto run = [&](std::span<const ThGroup> own_groups) {
    kit::ForwardMode mode{own_groups, at::tensor(kit::dropout_counters(program, 7, 3))};
    mode.constants = kit::constant_views(program, at::tensor(kit::constant_values(program)));
    std::vector<at::Tensor> values(program.values.size());
    values[program.inputs[0]] = leaves.samples;
    kit::run_forward(program, leaves.variables, mode, values);
    return values[program.outputs[0]];
  };
  const at::Tensor inference = run({}).detach().clone();
  Results results = results_of(program, leaves, run(groups));
  results["inference"] = inference;
  return results;
}

std::vector<std::string> differences(const Results& found, const Results& expected,
                                     double tolerance) {
  std::vector<std::string> faults;
  for (const auto& [name, wanted] : expected) {
    const at::Tensor& own = found.at(name);
    if (own.sizes() != wanted.sizes()) {
      faults.push_back(name + " is " + sdk::describe(own.sizes()) + ", not " +
                       sdk::describe(wanted.sizes()));
      continue;
    }
    const auto error = own.sub(wanted).abs().max().item<double>();
    const bool is_close = error <= tolerance * (1 + wanted.abs().max().item<double>());
    if (!is_close) faults.push_back(name + " is off by " + std::to_string(error));
  }
  return faults;
}

}  // namespace trainhost::testing
