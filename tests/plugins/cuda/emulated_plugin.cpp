// The fused backend on its emulator, as a plugin that the host can check and train with.
#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/export.hpp>
#include <trainhost/torch/policy.hpp>

#include "fused/executable.hpp"
#include "plugins/cuda/emulator.hpp"

namespace {

using namespace trainhost;
namespace fused = cuda::fused;

class EmulatedGpu final : public sdk::Device {
 public:
  ThDeviceInfo describe() const override {
    const std::vector<std::string> backends{fused::kBackend};
    return kit::device_info("an emulated GPU", machine_.free, {}, backends);
  }

  sdk::PrecisionPolicy resolve_precision(const sdk::Program& program,
                                         const sdk::PrecisionRequest& request,
                                         const sdk::CompileOptions& /*options*/) override {
    return kit::choose_precision(request, {}, program);
  }

  ThMemoryEstimate preflight(const sdk::Program& program,
                             const sdk::CompileOptions& options) override {
    return fused::estimate_memory(plan(program, options), options.max_samples);
  }

  std::unique_ptr<sdk::Executable> compile(const sdk::Program& program,
                                           const sdk::CompileOptions& options) override {
    return fused::compile(program, plan(program, options), options.max_samples, launcher_);
  }

  void synchronize() override {
    launcher_.launch();
    machine_.wait();
  }

 private:
  fused::Plan plan(const sdk::Program& program, const sdk::CompileOptions& options) const {
    if (!options.backend.empty() && options.backend != fused::kBackend)
      throw sdk::Error(TH_UNSUPPORTED, "there is no compile backend called " + options.backend);
    return fused::make_plan(program, options.max_samples, machine_.limits());
  }

  testing::Emulator machine_{{3, 227 << 10}, 1};
  fused::Launcher launcher_{machine_};
};

std::unique_ptr<sdk::Device> open_emulator(const sdk::Host& /*host*/, int32_t index) {
  if (index != 0) throw sdk::Error(TH_INVALID, "there is no device " + std::to_string(index));
  return std::make_unique<EmulatedGpu>();
}

}  // namespace

const ThPlugin* trainhost_plugin_entry(uint32_t /*host_major*/, uint32_t /*host_minor*/) {
  static const ThPlugin table = sdk::plugin_table(
      {.name = "emulated", .version = "1", .runtime = "C++", .open = open_emulator});
  return &table;
}
