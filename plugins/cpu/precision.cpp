#include <algorithm>

#include "device.hpp"

namespace trainhost::cpu {

kit::PrecisionFacts precision_facts(const Abilities& abilities) {
  kit::PrecisionFacts facts;
  if (abilities.has_torch) facts.emulated = {"bf16", "fp16", "fp8"};
  if (abilities.has_torch ? abilities.has_bf16 : abilities.has_native_bf16) facts.native = {"bf16"};
  return facts;
}

sdk::PrecisionPolicy choose_precision(const sdk::PrecisionRequest& request,
                                      const Abilities& abilities, const sdk::Program& program,
                                      const sdk::CompileOptions& options) {
  const bool is_named = !request.precision.empty();
  const bool suits_native = abilities.has_native_bf16 && (!is_named || request.precision == "bf16");
  if (!abilities.has_torch && !suits_native &&
      (is_named ? request.precision != "fp32" : request.mixed)) {
    return {.reason =
                "any other precision needs the CPU's LibTorch backends, which are not installed "
                "(docs/install.md)"};
  }
  sdk::PrecisionPolicy policy = kit::choose_precision(request, precision_facts(abilities), program);
  if (request.precision == "bf16" && !abilities.has_bf16)
    policy.reason = "this CPU has no bf16 instructions, so that is slower than precision: fp32";
  if (policy.precision != "bf16" || choose_backend(program, options, abilities).name != "native")
    return policy;
  if (!abilities.has_native_bf16) {
    if (is_named) return policy;
    return {.reason =
                "the native backend's fp32 kernels take the place of bf16, which needs a "
                "LibTorch backend on this CPU; `trainhost check` times both, and precision: bf16 "
                "forces it"};
  }
  const auto gains = [&](const sdk::Node& node) { return is_wide_convolution(program, node); };
  if (std::ranges::any_of(program.nodes, gains) || !policy.reason.empty()) return policy;
  return {.precision = is_named ? "bf16" : "fp32",
          .reason =
              "the native backend rounds only in wide convolutions, and there are none, so every "
              "layer stays in fp32"};
}

sdk::PrecisionPolicy CpuDevice::resolve_precision(const sdk::Program& program,
                                                  const sdk::PrecisionRequest& request,
                                                  const sdk::CompileOptions& options) {
  resolved_ = options;
  return choose_precision(request, abilities_, program, options);
}

std::vector<std::string> CpuDevice::layer_precisions(const sdk::Program& program,
                                                     const sdk::PrecisionPolicy& policy,
                                                     bool assumed) {
  sdk::CompileOptions options = resolved_;
  options.precision = policy;
  if (assumed || choose_backend(program, options, abilities_).name != "native")
    return PolicyDevice::layer_precisions(program, policy, assumed);
  std::vector<std::string> precisions;
  precisions.reserve(program.nodes.size());
  for (const sdk::Node& node : program.nodes)
    precisions.push_back(is_wide_convolution(program, node) ? policy.precision : "fp32");
  return precisions;
}

}  // namespace trainhost::cpu
