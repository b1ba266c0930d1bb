#include "model/layer_costs.hpp"

#include <trainhost/sdk/costs.hpp>
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <map>
#include <ranges>

#include "model/layer_rows.hpp"
#include "model/network.hpp"
#include "model/rewriting.hpp"

namespace trainhost {
namespace {

// fp32 does not use matrix units at all.
int64_t wanted_multiple(const std::string& precision, int64_t alignment_bytes) {
  static const std::map<std::string, int64_t> bytes{
      {"tf32", 4}, {"bf16", 2}, {"fp16", 2}, {"fp8", 1}};
  return bytes.contains(precision) ? alignment_bytes / bytes.at(precision) : 0;
}

// The sizes of a product that matrix units want in whole tiles.
std::vector<std::pair<std::string, int64_t>> tiled_sizes(const sdk::Program& program,
                                                         const sdk::Node& node) {
  const sdk::Shape& input = program.input_of(node).shape;
  const sdk::Shape& output = program.output_of(node).shape;
  if (node.op == "attention") return {{"features a head", output[1] / node.integer("num_heads")}};
  if (node.op == "scaled_dot_product_attention") return {{"features a head", input.back()}};
  if (node.op == "lstm" || node.op == "gru")
    return {{"hidden features", node.integer("hidden_size")}};
  if (node.op == "linear" || node.op == "matmul")
    return {{"input features", input.back()}, {"output features", output.back()}};
  const size_t channels = input.size() - 1 - node.integers("stride").size();
  return {{"input channels", input[channels] / node.integer("groups")},
          {"output channels", output[channels]}};
}

// The program in ops whose arithmetic the SDK can count.
Rewritten countable(const sdk::Program& program) {
  return lowered_unless(program, [](const sdk::Node& node) {
    return sdk::has_products(node) || is_kernel_bank(node) ||
           std::ranges::count(layer_ops(), node.op, &Op::name) > 0;
  });
}

}  // namespace

std::vector<LayerReview> review_layers(const sdk::Program& program,
                                       const std::vector<std::string>& precisions,
                                       int64_t alignment_bytes) {
  std::vector<LayerReview> layers;
  std::vector<size_t> layer_of(program.nodes.size());
  for (const LayerRow& row : layer_rows(program)) {
    for (const size_t node : row.nodes) layer_of[node] = layers.size();
    layers.push_back({row.name, row.op, program.output_of(program.nodes[row.nodes.back()]).shape,
                      row_precision(row, precisions), row.parameters});
  }
  const auto [parts, origins] = countable(program);
  const std::vector<bool> shared = sdk::shared_values(parts);
  for (size_t i = 0; i < parts.nodes.size(); ++i) {
    const sdk::Node& node = parts.nodes[i];
    if (is_kernel_bank(node))
      layers[layer_of[origins[i]]].multiply_adds += bank_multiply_adds(parts, node);
    if (!sdk::has_products(node) || shared[node.outputs[0]]) continue;
    LayerReview& layer = layers[layer_of[origins[i]]];
    layer.multiply_adds += sdk::multiply_adds(parts, node);
    const int64_t multiple = wanted_multiple(layer.precision, alignment_bytes);
    for (const auto& [what, size] : tiled_sizes(parts, node)) {
      if (multiple > 1 && size % multiple != 0 &&
          std::ranges::count(layer.misaligned, what, &Misalignment::what) == 0)
        layer.misaligned.push_back({what, size, multiple});
    }
  }
  return layers;
}

// A product runs forward, and again for each of its two operands that needs a gradient.
double training_flops(const Model& model) {
  const sdk::Program program = countable(model.program).program;
  const std::vector<bool> shared = sdk::shared_values(program);
  std::vector<bool> has_gradient(program.values.size());
  const auto needs = [&](int32_t value) -> bool { return has_gradient[value]; };
  double flops = 0;
  for (const sdk::Node& node : program.nodes) {
    const bool learns = std::ranges::any_of(
        node.variables, [&](int32_t index) { return model.learns(program.variables[index]); });
    has_gradient[node.outputs[0]] =
        sdk::passes_gradient(node) && (learns || std::ranges::any_of(node.inputs, needs));
    if (shared[node.outputs[0]]) continue;
    if (is_kernel_bank(node)) flops += 2 * bank_multiply_adds(program, node);
    // A third input is a convolution's bias, or attention's value, which goes with its key.
    const int64_t passes =
        1 + (learns ? 1 : 0) + std::ranges::count_if(node.inputs | std::views::take(2), needs);
    flops += 2 * sdk::multiply_adds(program, node) * static_cast<double>(passes);
  }
  return flops;
}

}  // namespace trainhost
