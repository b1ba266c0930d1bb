// The part of the kit's devices that calls no LibTorch. trainhost::sdk has its code.
#pragma once

#include <trainhost/sdk/device.hpp>
#include <trainhost/torch/precision.hpp>
#include <trainhost/torch/support.hpp>

#include <chrono>
#include <map>

namespace trainhost::kit {

// The backend that the options name, or else: eager for TH_COMPILE_NEVER, `free` for
// TH_COMPILE_IF_FREE and `best` for TH_COMPILE_BEST. Throws TH_UNSUPPORTED for one not in
// `offered`.
std::string choose_backend(const sdk::CompileOptions& options, std::span<const std::string> offered,
                           const std::string& free, const std::string& best);

ThDeviceInfo device_info(const std::string& description, uint64_t memory_bytes,
                         const PrecisionFacts& precisions, std::span<const std::string> backends);

// Answers the ops and review extensions, and reports the device's time in each range as a metric.
class PolicyDevice : public sdk::Device {
 public:
  PolicyDevice(const sdk::Host& host, bool is_gpu) : host_(host), is_gpu_(is_gpu) {}

  bool supports(const sdk::Program& program, const sdk::Node& node,
                const sdk::CompileOptions& /*options*/) override {
    return runs(program, node);
  }
  void begin_range(std::string_view name) noexcept override;
  void end_range() noexcept override;
  sdk::Assumption assume(const sdk::Hardware& hardware, const sdk::Program& program,
                         const sdk::PrecisionRequest& request,
                         const sdk::CompileOptions& options) override;
  std::vector<std::string> layer_precisions(const sdk::Program& program,
                                            const sdk::PrecisionPolicy& policy,
                                            bool assumed) override;

 protected:
  const sdk::Host& host() const { return host_; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point when_idle();

  sdk::Host host_;
  bool is_gpu_;
  std::vector<std::pair<std::string, Clock::time_point>> open_ranges_;
  std::map<std::string, double> seconds_;
};

}  // namespace trainhost::kit
