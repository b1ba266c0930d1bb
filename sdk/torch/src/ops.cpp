#include "ops.hpp"

#include <ATen/autocast_mode.h>
#include <trainhost/dropout.h>
#include <trainhost/sdk/primitives.hpp>
#include <trainhost/torch/backends.hpp>
#include <trainhost/torch/precision.hpp>
#include <trainhost/torch/support.hpp>

#include "call.hpp"
#include "loss.hpp"

namespace trainhost::kit {
namespace {

at::Tensor run_node(const Call& call) {
  const auto found = primitive_functions().find(call.node.op);
  const OpFunction run =
      found == primitive_functions().end() ? composite_functions().at(call.node.op) : found->second;
  return run(call, call.input(0));
}

}  // namespace

at::Tensor for_each_sample(const at::Tensor& x, int64_t samples) {
  if (x.size(0) == samples) return x;
  std::vector<int64_t> shape = x.sizes().vec();
  shape[0] = samples;
  return x.expand(shape);
}

at::Tensor with_dimensions(const at::Tensor& x, int64_t dimensions) {
  at::Tensor view = x;
  while (view.dim() < dimensions) view = view.unsqueeze(1);
  return view;
}

void check_supported(const sdk::Program& program) {
  for (const sdk::Node& node : program.nodes) check_runs(program, node);
  check_loss_supported(program.loss);
}

std::vector<int64_t> dropout_counters(const sdk::Program& program, int64_t update,
                                      int64_t first_place) {
  std::vector<int64_t> counters(1 + program.nodes.size(), first_place);
  for (size_t node = 0; node < program.nodes.size(); ++node)
    counters[1 + node] = th_dropout_key(program.seed, update, sdk::dropout_stream(program, node));
  return counters;
}

std::vector<double> constant_values(const sdk::Program& program) {
  std::vector<double> all;
  for (const sdk::Node& node : program.nodes) {
    if (node.op == "constant")
      all.insert(all.end(), node.reals("values").begin(), node.reals("values").end());
  }
  return all;
}

std::vector<at::Tensor> constant_views(const sdk::Program& program, const at::Tensor& values) {
  std::vector<at::Tensor> views(program.nodes.size());
  int64_t start = 0;
  for (size_t index = 0; index < views.size(); ++index) {
    const sdk::Node& node = program.nodes[index];
    if (node.op != "constant") continue;
    sdk::Shape shape = program.output_of(node).shape;
    shape.insert(shape.begin(), 1);
    const at::Tensor own = values.narrow(0, start, std::ssize(node.reals("values")));
    views[index] = own.numel() == 1 ? own.expand(shape) : own.view(shape);
    start += own.numel();
  }
  return views;
}

void run_forward(const sdk::Program& program, const std::vector<at::Tensor>& variables,
                 const ForwardMode& mode, std::vector<at::Tensor>& values) {
  std::vector<int> uses(values.size(), mode.keep_values ? 1 : 0);
  for (const int32_t value : program.outputs) ++uses[value];
  for (const int32_t value : program.loss.inputs) ++uses[value];
  for (const sdk::Node& node : program.nodes) {
    for (const int32_t value : node.inputs) ++uses[value];
  }
  const int64_t samples = values[program.inputs.at(0)].size(0);
  const bool autocasts =
      at::autocast::is_autocast_enabled(values[program.inputs[0]].device().type());
  const std::vector<bool> widens = autocasts ? fp32_nodes(program) : std::vector<bool>();
  for (int64_t index = 0; index < std::ssize(program.nodes); ++index) {
    const sdk::Node& node = program.nodes[index];
    std::vector<at::Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const int32_t value : node.inputs) {
      inputs.push_back(values[value]);
      if (--uses[value] == 0) values[value].reset();
    }
    const Call call{program, node, variables, inputs, mode, index, samples};
    at::Tensor& output = values[node.outputs.at(0)];
    if (autocasts && widens[index]) {
      const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
      for (at::Tensor& input : inputs) input = input.to(at::kFloat);
      output = run_node(call);
    } else {
      output = run_node(call);
    }
    if (mode.after_node) mode.after_node(index, output);
  }
  for (const int32_t value : program.outputs)
    values[value] = for_each_sample(values[value], samples);
}

}  // namespace trainhost::kit
