#include "device/op_support.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace trainhost {

std::string unfit_without_extension(const Plugin& plugin, const sdk::Program& program) {
  const auto& nodes = program.nodes;
  const auto source =
      std::ranges::find_if(nodes, [](const sdk::Node& node) { return node.inputs.empty(); });
  if (plugin.ops.supports != nullptr || source == nodes.end()) return "";
  const auto reader = std::ranges::find_if(nodes, [&](const sdk::Node& node) {
    return std::ranges::count(node.inputs, source->outputs.at(0)) > 0;
  });
  const sdk::Node& named = reader == nodes.end() ? *source : *reader;
  return fmt::format(
      "layer {} ({}) needs the op {}, which only a plugin with the ops extension is given",
      named.name, named.op, source->op);
}

}  // namespace trainhost
