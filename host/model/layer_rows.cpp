#include "model/layer_rows.hpp"

#include <fmt/format.h>
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>

namespace trainhost {
namespace {

// A layer and one helper, such as its padding, are clearer apart.
constexpr size_t kFewestJoined = 3;

std::string layer_of(const sdk::Node& node) {
  return node.name.substr(0, node.name.find(':'));
}

// Each row's nodes that are not shared.
std::vector<std::vector<size_t>> neighbours(const sdk::Program& program) {
  const std::vector<bool> shared = sdk::shared_values(program);
  std::vector<std::vector<size_t>> runs;
  for (size_t index = 0; index < program.nodes.size(); ++index) {
    const sdk::Node& node = program.nodes[index];
    if (shared[node.outputs[0]] && index + 1 < program.nodes.size()) continue;
    if (runs.empty() || layer_of(program.nodes[runs.back()[0]]) != layer_of(node))
      runs.emplace_back();
    runs.back().push_back(index);
  }
  std::vector<std::vector<size_t>> rows;
  for (const std::vector<size_t>& run : runs) {
    if (run.size() >= kFewestJoined) {
      rows.push_back(run);
    } else {
      for (const size_t index : run) rows.push_back({index});
    }
  }
  return rows;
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
  std::vector<bool> is_counted(program.variables.size());
  std::vector<LayerRow> rows;
  size_t next = 0;
  for (const std::vector<size_t>& own : neighbours(program)) {
    const sdk::Node& last = program.nodes[own.back()];
    LayerRow& row = rows.emplace_back(LayerRow{last.name, last.op, {}});
    if (own.size() > 1) row = {layer_of(last), summary_of(program, own), {}};
    for (; next <= own.back(); ++next) {
      row.nodes.push_back(next);
      for (const int32_t variable : program.nodes[next].variables) {
        if (program.variables[variable].is_parameter && !is_counted[variable])
          row.parameters += sdk::element_count(program.variables[variable].shape);
        is_counted[variable] = true;
      }
    }
  }
  return rows;
}

std::string row_precision(const LayerRow& row, const std::vector<std::string>& precisions) {
  const auto reduced =
      std::ranges::find_if(row.nodes, [&](size_t node) { return precisions.at(node) != "fp32"; });
  return precisions.at(reduced == row.nodes.end() ? row.nodes.back() : *reduced);
}

}  // namespace trainhost
