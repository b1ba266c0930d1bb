#include <trainhost/sdk/costs.hpp>
#include <trainhost/torch/precision.hpp>

#include <algorithm>
#include <set>

namespace trainhost::kit {
namespace {

bool lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

bool runs_in_fp8(const sdk::Program& program, const sdk::Node& node) {
  return (node.op == "linear" || node.op == "attention") &&
         suits_fp8(program.variables.at(node.variables.at(0)).shape);
}

sdk::PrecisionPolicy policy_of(const std::string& precision, const std::string& reason = "") {
  return {.precision = precision, .loss_scaling = precision == "fp16", .reason = reason};
}

}  // namespace

bool suits_fp8(std::span<const int64_t> weight_shape) {
  return std::ranges::all_of(weight_shape, [](int64_t size) { return size % 16 == 0; });
}

sdk::PrecisionPolicy choose_precision(const sdk::PrecisionRequest& request,
                                      const PrecisionFacts& facts, const sdk::Program& program) {
  const std::string& wanted = request.precision;
  const auto has = [&](const std::string& name) {
    return lists(facts.native, name) || (!wanted.empty() && lists(facts.emulated, name));
  };
  const auto sixteen_bits = [&]() -> std::string {
    if (wanted != "fp16" && has("bf16")) return "bf16";
    return has("fp16") ? "fp16" : "fp32";
  };
  if (wanted.empty() && !request.mixed) return policy_of("fp32");
  if (wanted.empty()) {
    const std::string best = sixteen_bits();
    return policy_of(best, best == "fp32" ? "this device has no bf16 or fp16 arithmetic, and "
                                            "emulating them is slower than fp32"
                                          : "");
  }
  if (wanted != "fp32" && !has(wanted)) {
    return policy_of(wanted == "tf32" ? "fp32" : sixteen_bits(), "this device has no " + wanted);
  }
  if (wanted == "fp8" && std::ranges::none_of(program.nodes, [&](const sdk::Node& node) {
        return runs_in_fp8(program, node);
      })) {
    return policy_of(
        sixteen_bits(),
        "fp8 is for linear layers whose sizes are multiples of 16, and there are none");
  }
  return policy_of(wanted);
}

std::vector<bool> fp32_nodes(const sdk::Program& program) {
  static const std::set<std::string_view> arithmetic{
      "batch_mean",    "constant_pad", "divide", "erf",     "exp",   "group_norm",
      "instance_norm", "less",         "log",    "mean",    "minus", "multiply",
      "plus",          "round",        "sin",    "softmax", "sqrt",  "sum"};
  std::vector<bool> is_exact(program.values.size());
  std::vector<bool> widens(program.nodes.size());
  for (size_t index = widens.size(); index-- > 0;) {
    const sdk::Node& node = program.nodes[index];
    const bool gives_positions = is_exact[node.outputs.at(0)];
    // A padding of zeros is exact in any type.
    widens[index] =
        gives_positions || (arithmetic.contains(node.op) && node.real_or("value", 1) != 0);
    if (node.op == "gather") is_exact[node.inputs.at(1)] = true;
    if (!gives_positions || node.op == "less") continue;
    for (const int32_t input : node.inputs) is_exact[input] = true;
  }
  return widens;
}

std::vector<std::string> layer_precisions(const sdk::Program& program, const std::string& precision,
                                          bool on_gpu) {
  std::string stored = precision;  // the type of a product's result
  if (precision == "fp8") stored = "bf16";
  if (precision == "tf32") stored = "fp32";
  std::vector<std::string> of_value(program.values.size(), "fp32");
  std::vector<std::string> of_node;
  const std::vector<bool> widens = fp32_nodes(program);
  for (const sdk::Node& node : program.nodes) {
    std::string& output = of_value[node.outputs.at(0)];
    if (widens[of_node.size()] || node.inputs.empty()) {
      of_node.push_back(output);
      continue;
    }
    if (sdk::has_products(node)) {
      output = stored;
      of_node.push_back(precision != "fp8" || runs_in_fp8(program, node) ? precision : stored);
      continue;
    }
    // The rest follow their widest operand, which a gather's positions and a condition are not.
    const std::span<const int32_t> inputs = node.inputs;
    const auto operands =
        node.op == "gather" ? inputs.first(1) : inputs.subspan(node.op == "where" ? 1 : 0);
    const bool widened =
        node.op == "position_embedding" ||
        (on_gpu && (node.op == "layer_norm" || node.op == "softplus" || node.op == "upsample")) ||
        std::ranges::any_of(operands, [&](int32_t input) { return of_value[input] == "fp32"; });
    of_node.push_back(output = widened ? "fp32" : stored);
  }
  return of_node;
}

}  // namespace trainhost::kit
