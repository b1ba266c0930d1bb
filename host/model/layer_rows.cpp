#include "model/layer_rows.hpp"

#include <fmt/format.h>
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <utility>

namespace trainhost {
namespace {

// The layer that the node helps, or nothing for a layer's own node.
std::string helped_layer(const sdk::Node& node) {
  const size_t colon = node.name.find(':');
  return colon == std::string::npos ? "" : node.name.substr(0, colon);
}

// It is called after the first of its ops that has most to do.
std::string summary_of(const sdk::Program& program, const std::vector<size_t>& nodes) {
  const auto weight = [&](size_t index) {
    const sdk::Node& node = program.nodes[index];
    if (!node.variables.empty() || node.op == "matmul" || node.op == "convolution") return 2;
    return node.op == "reshape" || node.op == "permute" || node.op == "slice" ? 0 : 1;
  };
  return fmt::format("{} +{}", program.nodes[std::ranges::max(nodes, {}, weight)].op,
                     nodes.size() - 1);
}

}  // namespace

std::vector<LayerRow> layer_rows(const sdk::Program& program) {
  const std::vector<bool> shared = sdk::shared_values(program);
  std::vector<bool> is_counted(program.variables.size());
  std::vector<LayerRow> rows;
  LayerRow row;
  std::vector<size_t> own;  // the row's nodes that are not shared
  for (size_t index = 0; index < program.nodes.size(); ++index) {
    const sdk::Node& node = program.nodes[index];
    row.nodes.push_back(index);
    for (const int32_t variable : node.variables) {
      if (program.variables[variable].is_parameter && !is_counted[variable])
        row.parameters += sdk::element_count(program.variables[variable].shape);
      is_counted[variable] = true;
    }
    if (shared[node.outputs[0]] && index + 1 < program.nodes.size()) continue;
    own.push_back(index);
    const std::string layer = helped_layer(node);
    const auto next = std::ranges::find_if(
        program.nodes.begin() + static_cast<ptrdiff_t>(index) + 1, program.nodes.end(),
        [&](const sdk::Node& later) { return !shared[later.outputs[0]]; });
    if (!layer.empty() && next != program.nodes.end() && helped_layer(*next) == layer) continue;
    row.name = own.size() > 1 ? layer : node.name;
    row.op = own.size() > 1 ? summary_of(program, own) : node.op;
    rows.push_back(std::exchange(row, {}));
    own.clear();
  }
  return rows;
}

std::string row_precision(const LayerRow& row, const std::vector<std::string>& precisions) {
  const auto reduced =
      std::ranges::find_if(row.nodes, [&](size_t node) { return precisions.at(node) != "fp32"; });
  return precisions.at(reduced == row.nodes.end() ? row.nodes.back() : *reduced);
}

}  // namespace trainhost
