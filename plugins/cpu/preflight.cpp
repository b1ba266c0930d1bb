#include <trainhost/torch/memory.hpp>

#include <algorithm>

#include "device.hpp"
#include "native/native.hpp"
#include "torch_backends.hpp"

namespace trainhost::cpu {

void set_budget(uint64_t resident, uint64_t available, const GroupLimits& limits,
                ThMemoryEstimate& estimate) {
  const uint64_t in_group = limits.free_bytes.value_or(available);
  estimate.shares_host_memory = 1;
  estimate.resident_bytes = resident;
  estimate.budget_bytes = resident + std::min(available, in_group);
  sdk::set_field(estimate.budget_source,
                 in_group < available ? "the cgroup's memory limit" : "available RAM");
}

ThMemoryEstimate CpuDevice::preflight(const sdk::Program& program,
                                      const sdk::CompileOptions& options) {
  const BackendChoice choice = choose_backend(program, options, abilities_);
  const std::string& backend = choice.name;
  ThMemoryEstimate estimate = backend == "native"
                                  ? estimate_native_memory(program, options.max_samples, {threads_},
                                                           native_precision(options))
                                  : kit::estimate_memory(program, options, false);
  if (backend != "native") estimate.workspace_bytes += bytes_to_load_torch(choice.describe());
  set_budget(resident_memory(), available_memory(), read_group_limits(), estimate);
  sdk::set_field(estimate.backend, backend);
  return estimate;
}

}  // namespace trainhost::cpu
