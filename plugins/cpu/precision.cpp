#include "device.hpp"

namespace trainhost::cpu {

kit::PrecisionFacts precision_facts(bool has_bf16, bool has_torch) {
  if (!has_torch) return {};
  kit::PrecisionFacts facts{{}, {"bf16", "fp16", "fp8"}};
  if (has_bf16) facts.native.emplace_back("bf16");
  return facts;
}

sdk::PrecisionPolicy choose_precision(const sdk::PrecisionRequest& request, bool has_bf16,
                                      const sdk::Program& program,
                                      const sdk::CompileOptions& options, bool has_torch) {
  if (!has_torch && (request.precision.empty() ? request.mixed : request.precision != "fp32")) {
    return {.reason =
                "any other precision needs the CPU's LibTorch backends, which are not installed "
                "(docs/install.md)"};
  }
  sdk::PrecisionPolicy policy = kit::choose_precision(request, precision_facts(has_bf16), program);
  if (request.precision.empty() && policy.precision != "fp32" &&
      choose_backend(program, options).name == "native") {
    return {.reason =
                "the native backend's fp32 kernels take the place of bf16, which needs a "
                "LibTorch backend; `trainhost check` times both, and precision: bf16 forces it"};
  }
  return policy;
}

sdk::PrecisionPolicy CpuDevice::resolve_precision(const sdk::Program& program,
                                                  const sdk::PrecisionRequest& request,
                                                  const sdk::CompileOptions& options) {
  return choose_precision(request, has_bf16(), program, options, has_torch_);
}

}  // namespace trainhost::cpu
