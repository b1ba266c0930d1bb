// The CPU's four hooks and its estimate of time, one file each.
#pragma once

#include <trainhost/torch/policy.hpp>

#include <cstdint>
#include <memory>
#include <string>

#include "machine.hpp"
#include "native/native.hpp"

namespace trainhost::cpu {

const std::vector<std::string>& compile_backends();

struct BackendChoice {
  std::string name;
  std::string fallback_reason;  // why it is eager where native was wanted

  // What needs LibTorch, as the start of a sentence.
  std::string describe() const;
};

// What this machine can compute in.
struct Abilities {
  bool has_bf16 = false;
  // Whether the native kernels have the fastest bf16 instructions there are. They lack AMX.
  bool has_native_bf16 = false;
  bool has_torch = true;
};

// The decisions, as functions of plain facts.
kit::PrecisionFacts precision_facts(const Abilities& abilities);
sdk::PrecisionPolicy choose_precision(const sdk::PrecisionRequest& request,
                                      const Abilities& abilities, const sdk::Program& program,
                                      const sdk::CompileOptions& options);
// Throws TH_UNSUPPORTED for a backend that this plugin does not have.
BackendChoice choose_backend(const sdk::Program& program, const sdk::CompileOptions& options,
                             const Abilities& abilities = {});
Precision native_precision(const sdk::CompileOptions& options);
int choose_threads(int requested, int cores, const GroupLimits& limits, int sharers = 1);
void set_budget(uint64_t resident, uint64_t available, const GroupLimits& limits,
                ThMemoryEstimate& estimate);
// `lanes` is the floats in a SIMD vector.
sdk::TimeEstimate estimate_cpu_time(const sdk::Program& program, int64_t samples,
                                    const std::string& backend, int64_t lanes, int64_t threads);

class CpuDevice final : public kit::PolicyDevice {
 public:
  explicit CpuDevice(const sdk::Host& host);

  ThDeviceInfo describe() const override;

  sdk::PrecisionPolicy resolve_precision(const sdk::Program& program,
                                         const sdk::PrecisionRequest& request,
                                         const sdk::CompileOptions& options) override;
  std::vector<std::string> layer_precisions(const sdk::Program& program,
                                            const sdk::PrecisionPolicy& policy,
                                            bool assumed) override;
  ThMemoryEstimate preflight(const sdk::Program& program,
                             const sdk::CompileOptions& options) override;
  std::unique_ptr<sdk::Executable> compile(const sdk::Program& program,
                                           const sdk::CompileOptions& options) override;
  bool supports(const sdk::Program& program, const sdk::Node& node,
                const sdk::CompileOptions& options) override;
  void configure(const ThPerformanceOptions& options) override;
  ThMemoryUsage memory_usage() override;
  std::optional<sdk::TimeEstimate> estimate_time(const sdk::Program& program,
                                                 const sdk::CompileOptions& options) override;

 private:
  int threads_;
  bool are_threads_given_ = false;
  int running_threads_ = threads_;  // fewer where others share the cores
  Abilities abilities_;
  // As of the last precision that was resolved, since layer_precisions is given no options.
  sdk::CompileOptions resolved_;
};

}  // namespace trainhost::cpu
