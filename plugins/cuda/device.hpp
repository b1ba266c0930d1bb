// An NVIDIA GPU's four hooks, one file each.
#pragma once

#include <trainhost/torch/backends.hpp>
#include <trainhost/torch/device.hpp>

#include <memory>
#include <string>

#include "decisions.hpp"
#include "fused/executable.hpp"
#include "fused/gpu.hpp"

namespace trainhost::cuda {

// Captures in a CUDA graph the step that `inner` compiles, or the eager step if it compiles none.
kit::StepCompiler captured(const std::string& name, const kit::StepCompiler& inner);

class CudaDevice final : public kit::Device {
 public:
  // Throws TH_DEVICE_ERROR, with the cause, where there is no such GPU.
  CudaDevice(const sdk::Host& host, int32_t index);

  ThDeviceInfo describe() const override;

  sdk::PrecisionPolicy resolve_precision(const sdk::Program& program,
                                         const sdk::PrecisionRequest& request,
                                         const sdk::CompileOptions& options) override;
  ThMemoryEstimate preflight(const sdk::Program& program,
                             const sdk::CompileOptions& options) override;
  std::unique_ptr<sdk::Executable> compile(const sdk::Program& program,
                                           const sdk::CompileOptions& options) override;
  std::optional<sdk::TimeEstimate> estimate_time(const sdk::Program& program,
                                                 const sdk::CompileOptions& options) override;
  void set_options(const sdk::OptionValues& values) override;
  void configure(const ThPerformanceOptions& options) override;
  ThMemoryUsage memory_usage() override;
  void synchronize() override;
  void begin_range(std::string_view name) noexcept override;
  void end_range() noexcept override;
  bool join(const ThRanks& ranks) override;

 private:
  c10::DeviceIndex index_ = 0;
  int device_count_ = 0;
  GpuFacts facts_;
  std::string name_;
  uint64_t total_memory_ = 0;
  std::optional<uint64_t> opening_bytes_;  // what the driver held for the process at first
  kit::SumOverRanks sum_over_ranks_;
  std::unique_ptr<fused::Gpu> gpu_;
  std::unique_ptr<fused::Launcher> launcher_;
};

}  // namespace trainhost::cuda
