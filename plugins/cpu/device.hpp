// The CPU's four hooks, one file each.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <cstdint>
#include <memory>
#include <string>

#include "machine.hpp"

namespace trainhost::cpu {

struct BackendChoice {
  bool native = false;
  std::string fallback_reason;  // why it is eager where native was wanted
};

// The decisions, as functions of plain facts.
sdk::PrecisionPolicy choose_precision(const sdk::PrecisionRequest& request);
// Throws TH_UNSUPPORTED for a backend that this plugin does not have.
BackendChoice choose_backend(const sdk::Program& program, const sdk::CompileOptions& options);
int choose_threads(int requested, int cores, const GroupLimits& limits);
void set_budget(uint64_t resident, uint64_t available, const GroupLimits& limits,
                ThMemoryEstimate& estimate);

class CpuDevice final : public sdk::Device {
 public:
  explicit CpuDevice(const sdk::Host& host);

  ThDeviceInfo describe() const override;

  sdk::PrecisionPolicy resolve_precision(const sdk::Program& program,
                                         const sdk::PrecisionRequest& request) override;
  ThMemoryEstimate preflight(const sdk::Program& program,
                             const sdk::CompileOptions& options) override;
  std::unique_ptr<sdk::Executable> compile(const sdk::Program& program,
                                           const sdk::CompileOptions& options) override;
  void configure(const ThPerformanceOptions& options) override;
  ThMemoryUsage memory_usage() override;

 private:
  sdk::Host host_;
  int threads_;
};

}  // namespace trainhost::cpu
