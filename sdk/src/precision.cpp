#include <trainhost/torch/precision.hpp>

#include <algorithm>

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

std::vector<std::string> layer_precisions(const sdk::Program& program, const std::string& precision,
                                          bool on_gpu) {
  static const std::vector<std::string> products{"conv1d",    "conv2d", "linear",
                                                 "attention", "lstm",   "gru"};
  std::string stored = precision;  // the type of a product's result
  if (precision == "fp8") stored = "bf16";
  if (precision == "tf32") stored = "fp32";
  std::vector<std::string> of_value(program.values.size(), "fp32");
  std::vector<std::string> of_node;
  for (const sdk::Node& node : program.nodes) {
    std::string& output = of_value[node.outputs.at(0)];
    if (lists(products, node.op)) {
      output = stored;
      of_node.push_back(precision != "fp8" || runs_in_fp8(program, node) ? precision : stored);
      continue;
    }
    // The rest follow their widest operand.
    const bool widened =
        node.op == "position_embedding" ||
        (on_gpu && (node.op == "layer_norm" || node.op == "softplus" || node.op == "upsample")) ||
        std::ranges::any_of(node.inputs, [&](int32_t input) { return of_value[input] == "fp32"; });
    of_node.push_back(output = widened ? "fp32" : stored);
  }
  return of_node;
}

}  // namespace trainhost::kit
