// An Apple GPU's four hooks, one file each.
#pragma once

#include <ATen/detail/MPSHooksInterface.h>
#include <trainhost/torch/device.hpp>

#include <memory>
#include <string>
#include <vector>

namespace trainhost::mps {

// The decisions, as functions of plain facts.
kit::PrecisionFacts precision_facts(bool has_bf16);
const std::vector<std::string>& compile_backends();
std::string choose_backend(const sdk::CompileOptions& options);

class MpsDevice final : public kit::Device {
 public:
  // Asks the system nothing except through `hooks`, and computes on `device`, so that tests can
  // stand in for both. Throws TH_DEVICE_ERROR, with the cause, where there is no MPS.
  MpsDevice(const sdk::Host& host, int32_t index, const at::MPSHooksInterface& hooks,
            c10::Device device = c10::Device(c10::kMPS, 0));

  ThDeviceInfo describe() const override;

  sdk::PrecisionPolicy resolve_precision(const sdk::Program& program,
                                         const sdk::PrecisionRequest& request,
                                         const sdk::CompileOptions& options) override;
  ThMemoryEstimate preflight(const sdk::Program& program,
                             const sdk::CompileOptions& options) override;
  std::unique_ptr<sdk::Executable> compile(const sdk::Program& program,
                                           const sdk::CompileOptions& options) override;
  void configure(const ThPerformanceOptions& options) override;
  ThMemoryUsage memory_usage() override;
  void synchronize() override;

 private:
  bool has_bf16() const { return hooks_.isOnMacOSorNewer(14, 0); }

  const at::MPSHooksInterface& hooks_;
  c10::Device device_;
  uint64_t peak_bytes_ = 0;
};

}  // namespace trainhost::mps
