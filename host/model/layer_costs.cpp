#include "model/layer_costs.hpp"

#include <trainhost/sdk/costs.hpp>

#include <algorithm>
#include <map>

#include "model/model.hpp"

namespace trainhost {
namespace {

// fp32 does not use matrix units at all.
int64_t wanted_multiple(const std::string& precision, int64_t alignment_bytes) {
  static const std::map<std::string, int64_t> bytes{
      {"tf32", 4}, {"bf16", 2}, {"fp16", 2}, {"fp8", 1}};
  return bytes.contains(precision) ? alignment_bytes / bytes.at(precision) : 0;
}

bool is_recurrent(const sdk::Node& node) {
  return node.op == "lstm" || node.op == "gru";
}

void review_product(const sdk::Program& program, const sdk::Node& node, int64_t alignment_bytes,
                    LayerReview& layer) {
  const sdk::Shape& weight = program.variables[node.variables.at(0)].shape;
  layer.multiply_adds = sdk::multiply_adds(program, node);
  std::vector<std::pair<std::string, int64_t>> sizes;
  if (node.op == "attention") {
    sizes = {{"features a head", layer.output[1] / node.integer("num_heads")}};
  } else if (is_recurrent(node)) {
    sizes = {{"hidden features", node.integer("hidden_size")}};
  } else {
    const std::string unit = node.op == "linear" ? "features" : "channels";
    sizes = {{"input " + unit, weight[1]}, {"output " + unit, weight[0]}};
  }
  const int64_t multiple = wanted_multiple(layer.precision, alignment_bytes);
  for (const auto& [what, size] : sizes) {
    if (multiple > 1 && size % multiple != 0) layer.misaligned.push_back({what, size, multiple});
  }
}

}  // namespace

std::vector<LayerReview> review_layers(const sdk::Program& program,
                                       const std::vector<std::string>& precisions,
                                       int64_t alignment_bytes) {
  std::vector<LayerReview> layers;
  for (const sdk::Node& node : program.nodes) {
    LayerReview layer{node.name, node.op, program.output_of(node).shape,
                      precisions.at(layers.size())};
    layer.parameters = parameter_count(program, node);
    if (node.op.starts_with("conv") || node.op == "linear" || node.op == "attention" ||
        is_recurrent(node)) {
      review_product(program, node, alignment_bytes, layer);
    }
    layers.push_back(std::move(layer));
  }
  return layers;
}

// A layer's products run forward, again for its weights' gradients, and again for its input's.
double training_flops(const Model& model) {
  const sdk::Program& program = model.program;
  const std::vector<LayerReview> layers =
      review_layers(program, std::vector<std::string>(program.nodes.size(), "fp32"), 0);
  std::vector<bool> has_gradient(program.values.size());
  double flops = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    const sdk::Node& node = program.nodes[i];
    const bool learns = std::ranges::any_of(
        node.variables, [&](int32_t index) { return model.learns(program.variables[index]); });
    const bool passes_back = std::ranges::any_of(
        node.inputs, [&](int32_t value) -> bool { return has_gradient[value]; });
    for (const int32_t output : node.outputs) has_gradient[output] = learns || passes_back;
    flops += 2 * layers[i].multiply_adds * (1 + (learns ? 1 : 0) + (passes_back ? 1 : 0));
  }
  return flops;
}

}  // namespace trainhost
