#include "model/rounding_places.hpp"

#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <ranges>
#include <set>

#include "model/fixed_values.hpp"
#include "model/grids.hpp"

namespace trainhost {
namespace {

// How well one step suits all of a value's elements, as far as the ops that gave it can tell.
enum class Spread : uint8_t {
  unknown,     // it may hold a mask's huge numbers, or a quotient's
  data,        // it is the input, whose parts may differ in scale and have offsets
  activation,  // it follows a layer with weights
};

Spread spread_of(const sdk::Node& node, const std::vector<Spread>& spreads,
                 const std::vector<bool>& fixed) {
  static const std::set<std::string> uneven{"constant_pad", "softmax", "log_softmax", "power",
                                            "variance",     "maximum", "minimum"};
  if (fixed[node.outputs[0]]) return Spread::unknown;
  if (is_product(node) || node.op == "embedding" || (node.op == "gather" && fixed[node.inputs[0]]))
    return Spread::activation;
  const Spread first = spreads[node.inputs[0]];
  if (keeps_grid(node) && node.op != "relu") return first;
  if (mixes_grids(node)) {
    Spread least = Spread::activation;
    Spread most = Spread::unknown;
    bool has_fixed_term = false;
    for (const int32_t input : node.inputs) {
      has_fixed_term = has_fixed_term || fixed[input];
      if (!fixed[input]) least = std::min(least, spreads[input]);
      most = std::max(most, spreads[input]);
    }
    const bool is_scaled = node.op == "multiply" && least == Spread::activation;
    return least == Spread::unknown || (has_fixed_term && !is_scaled) ? Spread::unknown : most;
  }
  if (uneven.contains(node.op) || (sdk::find_primitive(node.op) != nullptr && node.op != "tanh"))
    return Spread::unknown;
  // A slope passes huge numbers on.
  if (node.op == "leaky_relu" || node.op == "prelu" || node.op == "clamp") return first;
  return std::max(first, Spread::data);
}

// The spread that its inputs need, for their rounding to cost about what its output's does.
Spread needed_spread(const sdk::Node& node) {
  if (only_moves(node)) return Spread::unknown;
  return is_plain_layer(node) || node.op == "amax" ? Spread::data : Spread::activation;
}

// A gather's positions, and all that they are computed from since the last product.
std::vector<bool> exact_values(const sdk::Program& program) {
  std::vector<bool> exact(program.values.size());
  for (const sdk::Node& node : std::views::reverse(program.nodes)) {
    if (node.op == "gather" || node.op == "embedding") exact[node.inputs.back()] = true;
    if (!exact[node.outputs[0]] || is_product(node)) continue;
    for (const int32_t input : node.inputs) exact[input] = true;
  }
  return exact;
}

}  // namespace

std::vector<bool> wanted_on_grid(const sdk::Program& program, bool rounds_output) {
  const std::vector<bool> fixed = fixed_values(program);
  const std::vector<bool> exact = exact_values(program);
  std::vector<Spread> spreads(program.values.size(), Spread::data);
  for (const sdk::Node& node : program.nodes)
    spreads[node.outputs[0]] = spread_of(node, spreads, fixed);
  std::vector<bool> wanted(program.values.size());
  wanted[program.outputs[0]] = rounds_output;
  for (const sdk::Node& node : std::views::reverse(program.nodes)) {
    if (!is_product(node) && !(wanted[node.outputs[0]] && (keeps_grid(node) || mixes_grids(node))))
      continue;
    const Spread needed = is_product(node) ? Spread::unknown : needed_spread(node);
    const auto suits = [&](int32_t value) {
      return !exact[value] && !fixed[value] && spreads[value] >= needed;
    };
    if (!std::ranges::all_of(data_inputs(node), suits)) continue;
    for (const int32_t input : data_inputs(node)) wanted[input] = true;
  }
  return wanted;
}

}  // namespace trainhost
