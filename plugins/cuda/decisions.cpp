#include "decisions.hpp"

#include <trainhost/sdk/error.hpp>
#include <trainhost/torch/policy.hpp>

#include <algorithm>

#include "fused/executable.hpp"
#include "timing.hpp"

namespace trainhost::cuda {
namespace {

BackendChoice fused_or_graph(const sdk::Program& program, const sdk::CompileOptions& options,
                             const GpuFacts& gpu) {
  const auto fall_back = [](const std::string& reason) {
    return BackendChoice{"cuda_graph", std::nullopt, reason};
  };
  if (!has_own_kernels(gpu.capability)) return fall_back("below compute capability 8.0");
  if (options.precision.precision != "fp32") return fall_back("in " + options.precision.precision);
  if (gpu.has_ranks) return fall_back("on several GPUs");
  try {
    return {fused::kBackend,
            fused::make_plan(program, options.max_samples, gpu.limits, gpu.fused_blocks)};
  } catch (const sdk::Error& error) {
    if (error.status() != TH_UNSUPPORTED) throw;
    return fall_back(error.what());
  }
}

}  // namespace

kit::PrecisionFacts precision_facts(int capability) {
  kit::PrecisionFacts facts;
  if (capability >= 80) facts.native = {"tf32", "bf16"};
  // Before Volta there are no Tensor Cores, and fp16 is no faster.
  (capability >= 70 ? facts.native : facts.emulated).emplace_back("fp16");
  if (capability >= 89) facts.native.emplace_back("fp8");
  return facts;
}

int32_t matrix_alignment_bytes(int capability) {
  return capability >= 70 ? 16 : 0;
}

bool has_own_kernels(int capability) {
  return capability >= 80;
}

const std::vector<std::string>& compile_backends() {
  static const std::vector<std::string> names{"eager", "aot_eager", "inductor", "cuda_graph",
                                              fused::kBackend};
  return names;
}

BackendChoice choose_backend(const sdk::Program& program, const sdk::CompileOptions& options,
                             const GpuFacts& gpu) {
  const std::string name =
      kit::choose_backend(options, compile_backends(), "cuda_graph",
                          options.mode == "reduce-overhead" ? "cuda_graph" : "inductor");
  return name == fused::kBackend ? fused_or_graph(program, options, gpu) : BackendChoice{name};
}

sdk::TimeEstimate estimate_time(const sdk::Program& program, const sdk::CompileOptions& options,
                                const BackendChoice& choice, const GpuFacts& gpu) {
  const int64_t samples = options.usual_samples > 0 ? options.usual_samples : options.max_samples;
  return {seconds_to_start(choice.name),
          choice.plan
              ? fused_step_seconds(program, *choice.plan, samples)
              : torch_step_seconds(program, is_captured(choice.name), samples, gpu.limits.blocks)};
}

bool is_captured(const std::string& backend) {
  return backend == "cuda_graph" || backend == "inductor";
}

void set_budget(const MemoryFacts& memory, ThMemoryEstimate& estimate) {
  estimate.resident_bytes = memory.allocated;
  // A budget of 0 would mean that it is unknown.
  estimate.budget_bytes = std::max<uint64_t>(memory.free + memory.reserved, 1);
  sdk::set_field(estimate.budget_source, "free GPU memory");
}

}  // namespace trainhost::cuda
