#include <trainhost/sdk/error.hpp>

#include <algorithm>
#include <cstdlib>

#include "device.hpp"
#include "native/kernels/layout.hpp"
#include "native/kernels/pairs.hpp"
#include "torch_backends.hpp"

namespace trainhost::cpu {
namespace {

void choose_instruction_set() {
  const std::string wanted(sdk::text_of(std::getenv("TRAINHOST_CPU_SIMD")));
  if (wanted.empty() || kernels::use_instruction_set(wanted)) return;
  std::string message = "TRAINHOST_CPU_SIMD is " + wanted + "; unset it, or use one of:";
  for (const std::string& name : kernels::instruction_sets()) message += " " + name;
  throw sdk::Error(TH_UNSUPPORTED, message);
}

}  // namespace

int choose_threads(int requested, int cores, const GroupLimits& limits, int sharers) {
  if (requested > 0) return requested;
  // Threads beyond a quota are throttled in turn, and the rest wait for them at each barrier.
  const auto usable = static_cast<int>(std::min<double>(cores, limits.cores.value_or(cores)));
  return std::max(1, usable / std::max(sharers, 1));
}

CpuDevice::CpuDevice(const sdk::Host& host)
    : kit::PolicyDevice(host, false),
      threads_(choose_threads(0, usable_cores(), read_group_limits())) {
  choose_instruction_set();
  abilities_ = {has_bf16(), kernels::multiplies_pairs() && !has_amx(), has_torch_backends()};
  abilities_.has_bf16 = abilities_.has_bf16 || abilities_.has_native_bf16;
}

ThDeviceInfo CpuDevice::describe() const {
  const int cores = usable_cores();
  const std::string description = processor_name() + ", " + std::to_string(cores) +
                                  (cores == 1 ? " core, " : " cores, ") +
                                  kernels::instruction_set();
  ThDeviceInfo info = kit::device_info(
      description, total_memory(), precision_facts(abilities_),
      std::span(compile_backends()).first(abilities_.has_torch ? compile_backends().size() : 1));
  info.is_host_cpu = 1;
  return info;
}

void CpuDevice::configure(const ThPerformanceOptions& options) {
  are_threads_given_ = options.threads > 0;
  const int cores = usable_cores();
  const GroupLimits limits = read_group_limits();
  threads_ = choose_threads(options.threads, cores, limits, options.sharers);
  running_threads_ =
      options.sharers > 1 ? choose_threads(0, cores, limits, options.sharers) : threads_;
  host().report_metric("thread_budget", threads_);
}

ThMemoryUsage CpuDevice::memory_usage() {
  return {0, resident_memory(), peak_resident_memory()};
}

}  // namespace trainhost::cpu
