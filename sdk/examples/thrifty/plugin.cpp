// A trainhost plugin on the torch kit, which brings every op, loss and optimizer. Its own part is a
// precision policy: bf16, but only for a model that is large enough to gain from it.
#include <ATen/Parallel.h>
#include <torch/version.h>
#include <unistd.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/export.hpp>
#include <trainhost/torch/backends.hpp>
#include <trainhost/torch/device.hpp>
#include <trainhost/torch/memory.hpp>

#include <array>
#include <string>
#include <vector>

namespace {

using namespace trainhost;

// A config sets this as plugins.thrifty.least_parameters.
constexpr std::array kOptions{
    sdk::integer_option("least_parameters", 10'000, 0, 1'000'000'000,
                        "With native_amp, a model of fewer parameters stays in fp32.")};
const std::vector<std::string> kBackends{"eager", "aot_eager"};

// A function of plain facts, which can be tested without the device.
sdk::PrecisionPolicy choose_precision(const sdk::PrecisionRequest& request, int64_t parameters,
                                      int64_t least_parameters) {
  const bool wants_less = request.precision.empty() ? request.mixed : request.precision != "fp32";
  if (!wants_less) return {};
  if (request.precision.empty() && parameters < least_parameters) {
    return {.reason = "bf16 gains nothing on " + std::to_string(parameters) +
                      " parameters; set training.precision to bf16 to have it anyway"};
  }
  if (request.precision.empty() || request.precision == "bf16") return {"bf16", false, ""};
  return {.reason = "this device has no " + request.precision + ", only bf16"};
}

std::string choose_backend(const sdk::CompileOptions& options) {
  return kit::choose_backend(options, kBackends, /*free=*/"eager", /*best=*/"aot_eager");
}

uint64_t installed_memory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

class Thrifty final : public kit::Device {
 public:
  explicit Thrifty(const sdk::Host& host) : kit::Device(host, /*is_gpu=*/false) {}

  ThDeviceInfo describe() const override {
    ThDeviceInfo info = kit::device_info("The CPU, through LibTorch", installed_memory(),
                                         {{"bf16"}, {}}, kBackends);
    info.is_host_cpu = 1;
    return info;
  }

  void set_options(const sdk::OptionValues& values) override {
    least_parameters_ = values.integer("least_parameters");
  }

  sdk::PrecisionPolicy resolve_precision(const sdk::Program& program,
                                         const sdk::PrecisionRequest& request,
                                         const sdk::CompileOptions& /*options*/) override {
    return choose_precision(request, program.parameter_count(), least_parameters_);
  }

  ThMemoryEstimate preflight(const sdk::Program& program,
                             const sdk::CompileOptions& options) override {
    ThMemoryEstimate estimate = kit::estimate_memory(program, options, /*on_gpu=*/false);
    estimate.shares_host_memory = 1;
    estimate.budget_bytes = installed_memory();
    sdk::set_field(estimate.budget_source, "installed RAM");
    sdk::set_field(estimate.backend, choose_backend(options));
    return estimate;
  }

  std::unique_ptr<sdk::Executable> compile(const sdk::Program& program,
                                           const sdk::CompileOptions& options) override {
    const kit::Target target{.device = c10::kCPU};  // or any other device that LibTorch has
    return kit::compile(program, options, target,
                        kit::step_compiler(choose_backend(options), target, options, host()),
                        host());
  }

  void configure(const ThPerformanceOptions& options) override {
    if (options.threads > 0) at::set_num_threads(options.threads);
  }

 private:
  int64_t least_parameters_ = 0;
};

std::unique_ptr<sdk::Device> open_thrifty(const sdk::Host& host, int32_t index) {
  if (index != 0) throw sdk::Error(TH_INVALID, "there is one device, number 0");
  return std::make_unique<Thrifty>(host);
}

}  // namespace

const ThPlugin* trainhost_plugin_entry(uint32_t /*host_major*/, uint32_t /*host_minor*/) {
  static const ThPlugin table = sdk::plugin_table({.name = "thrifty",
                                                   .version = "1.0",
                                                   .runtime = "LibTorch " TORCH_VERSION,
                                                   .priority = -1,
                                                   .open = open_thrifty,
                                                   .options = kOptions});
  return &table;
}
