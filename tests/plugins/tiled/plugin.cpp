// A plugin with a few ops in two backends. `tiled` has the fault that TILED_PLUGIN_FAULT names, in
// its kernels or in how it gives way to `eager`, which is always sound.
#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/export.hpp>
#include <trainhost/torch/policy.hpp>

#include "executable.hpp"

namespace {

using namespace trainhost;

const std::vector<std::string> kBackends{"tiled", TH_EAGER_BACKEND};

struct Fallback {
  bool is_predicted = false;  // by the pre-flight
  std::string warning{};
};

std::optional<Fallback> fallback_of(const sdk::Program& program, const tiled::Fault& fault) {
  if (fault.name == "declines_all") return Fallback{true, "tiled has no linear; training in eager"};
  if (fault.name == "declines_large" && program.parameter_count() > fault.size)
    return Fallback{true, "the weights do not fit on the chip; training in eager"};
  if (std::ranges::count(program.nodes, "conv1d", &sdk::Node::op) == 0) return std::nullopt;
  if (fault.name == "declines_conv1d")
    return Fallback{false, "tiled has no conv1d; training in eager"};
  if (fault.name == "breaks_down") return Fallback{false, "a launch failed; training in eager"};
  if (fault.name == "quiet") return Fallback{false};
  if (fault.name == "quiet_as_predicted") return Fallback{true};
  return std::nullopt;
}

std::string asked_backend(const sdk::CompileOptions& options) {
  return kit::choose_backend(options, kBackends, "tiled", "tiled");
}

class Device final : public sdk::Device {
 public:
  explicit Device(const sdk::Host& host) : host_(host) {}

  ThDeviceInfo describe() const override {
    return kit::device_info("A device of loops", 0, {}, kBackends);
  }

  sdk::PrecisionPolicy resolve_precision(const sdk::Program& /*program*/,
                                         const sdk::PrecisionRequest& /*request*/,
                                         const sdk::CompileOptions& /*options*/) override {
    return {.reason = "it has only fp32"};
  }

  ThMemoryEstimate preflight(const sdk::Program& program,
                             const sdk::CompileOptions& options) override {
    tiled::require_supported(program);
    const std::optional<Fallback> fallback = fallback_of(program, fault_);
    ThMemoryEstimate estimate{};
    estimate.parameter_bytes = program.parameter_count() * sizeof(float);
    sdk::set_field(estimate.backend,
                   fallback && fallback->is_predicted ? TH_EAGER_BACKEND : asked_backend(options));
    return estimate;
  }

  std::unique_ptr<sdk::Executable> compile(const sdk::Program& program,
                                           const sdk::CompileOptions& options) override {
    tiled::require_supported(program);
    if (asked_backend(options) == "tiled") {
      const std::optional<Fallback> fallback = fallback_of(program, fault_);
      if (!fallback) return tiled::make_executable(program, options.max_samples, "tiled", fault_);
      if (!fallback->warning.empty()) host_.log(TH_LOG_WARNING, fallback->warning);
    }
    return tiled::make_executable(program, options.max_samples, TH_EAGER_BACKEND, {});
  }

 private:
  sdk::Host host_;
  tiled::Fault fault_ = tiled::Fault::chosen();
};

std::unique_ptr<sdk::Device> open_tiled(const sdk::Host& host, int32_t index) {
  if (index != 0) throw sdk::Error(TH_INVALID, "there is one device, number 0");
  return std::make_unique<Device>(host);
}

}  // namespace

const ThPlugin* trainhost_plugin_entry(uint32_t /*host_major*/, uint32_t /*host_minor*/) {
  static const ThPlugin table = sdk::plugin_table(
      {.name = "tiled", .version = "1.0", .runtime = "C++", .priority = -2, .open = open_tiled});
  return &table;
}
