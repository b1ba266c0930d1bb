#include "decisions.hpp"

#include <trainhost/torch/device.hpp>

namespace trainhost::cuda {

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

const std::vector<std::string>& compile_backends() {
  static const std::vector<std::string> names{"eager", "aot_eager", "inductor", "cuda_graph"};
  return names;
}

std::string choose_backend(const sdk::CompileOptions& options) {
  return kit::choose_backend(options, compile_backends(), "cuda_graph",
                             options.mode == "reduce-overhead" ? "cuda_graph" : "inductor");
}

bool is_captured(const std::string& backend) {
  return backend == "cuda_graph" || backend == "inductor";
}

void set_budget(const MemoryFacts& memory, ThMemoryEstimate& estimate) {
  estimate.resident_bytes = memory.allocated;
  estimate.budget_bytes = memory.free + memory.reserved;
  sdk::set_field(estimate.budget_source, "free GPU memory");
}

}  // namespace trainhost::cuda
