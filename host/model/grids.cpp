#include "model/grids.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "model/fixed_values.hpp"

namespace trainhost {

bool only_moves(const sdk::Node& node) {
  static const std::set<std::string> ops{"flatten", "reshape", "transpose", "pad",  "dropout",
                                         "detach",  "permute", "copy_pad",  "flip", "unfold"};
  return ops.contains(node.op) || (node.op == "upsample" && node.text("mode") == "nearest") ||
         (node.op == "constant_pad" && node.real("value") == 0);
}

bool keeps_grid(const sdk::Node& node) {
  static const std::set<std::string> choices{"max_pool1d", "max_pool2d", "global_max_pool", "relu",
                                             "amax",       "slice",      "gather"};
  return only_moves(node) || choices.contains(node.op);
}

bool mixes_grids(const sdk::Node& node) {
  static const std::set<std::string> ops{
      "avg_pool1d", "avg_pool2d", "global_avg_pool", "add",  "subtract", "concat",
      "plus",       "minus",      "multiply",        "mean", "sum"};
  return ops.contains(node.op);
}

std::span<const int32_t> data_inputs(const sdk::Node& node) {
  return std::span(node.inputs).first(node.op == "gather" ? 1 : node.inputs.size());
}

std::vector<const sdk::Node*> grids_of(const sdk::Program& program) {
  std::vector<const sdk::Node*> grids(program.values.size());
  for (const sdk::Node& node : program.nodes) {
    if (node.op == "fake_quantize") grids[node.outputs[0]] = &node;
    if (keeps_grid(node)) grids[node.outputs[0]] = grids[node.inputs[0]];
  }
  return grids;
}

Rounding rounding_after(const SoleUsers& users, const sdk::Node& node) {
  Rounding rounding{nullptr, users[node.outputs[0]]};
  if (rounding.quantizer != nullptr && rounding.quantizer->op.starts_with("relu"))
    rounding = {rounding.quantizer, users[rounding.quantizer->outputs[0]]};
  return rounding.quantizer != nullptr && rounding.quantizer->op == "fake_quantize" ? rounding
                                                                                    : Rounding();
}

bool mixes_in_integers(const std::vector<const sdk::Node*>& grids, const SoleUsers& users,
                       const sdk::Node& node) {
  return mixes_grids(node) && rounding_after(users, node).quantizer != nullptr &&
         std::ranges::all_of(node.inputs, [&](int32_t value) { return grids[value] != nullptr; });
}

std::vector<std::string> float_layers(const sdk::Program& program) {
  static const std::set<std::string> compute_nothing{"flatten", "reshape", "slice", "permute"};
  const std::vector<const sdk::Node*> grids = grids_of(program);
  const std::vector<bool> fixed = fixed_values(program);
  const SoleUsers users = sole_users(program);
  std::set<const sdk::Node*> whole;
  std::vector<std::string> names;
  std::map<std::string, std::vector<std::string>> ops;  // a layer's parts are called LAYER:PART
  for (const sdk::Node& node : program.nodes) {
    const Rounding rounding = rounding_after(users, node);
    // The C holds a table whose rows are rounded at once as bytes.
    const bool looks_up = node.op == "embedding" || (node.op == "gather" && fixed[node.inputs[0]]);
    if (is_product(node) || mixes_in_integers(grids, users, node) ||
        (looks_up && rounding.quantizer != nullptr)) {
      whole.insert(rounding.clamp);
    } else if (grids[node.outputs[0]] == nullptr && !fixed[node.outputs[0]] &&
               !whole.contains(&node) && !compute_nothing.contains(node.op)) {
      const std::string layer = node.name.substr(0, node.name.find(':'));
      std::vector<std::string>& own = ops[layer];
      if (own.empty()) names.push_back(layer);
      if (std::ranges::count(own, node.op) == 0) own.push_back(node.op);
    }
  }
  for (std::string& name : names) name += fmt::format(" ({})", fmt::join(ops.at(name), ", "));
  return names;
}

}  // namespace trainhost
