#include <unistd.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/export.hpp>
#include <trainhost/sdk/primitives.hpp>

#include "loops.hpp"

namespace {

using namespace trainhost;

uint64_t installed_memory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

void check_supported(const sdk::Program& program, const sdk::CompileOptions& options) {
  if (!options.backend.empty() && options.backend != TH_EAGER_BACKEND)
    throw sdk::Error(TH_UNSUPPORTED, "there is no compile backend called " + options.backend);
  for (const sdk::Node& node : program.nodes) {
    if (loops::find_kernel(node) == nullptr) node.decline("this op is not supported");
    node.accept_only(sdk::find_primitive(node.op)->attributes);
  }
  loops::check_loss(program.loss);
  sdk::read_optimizer(program.optimizer);
}

class Device final : public sdk::Device {
 public:
  ThDeviceInfo describe() const override {
    ThDeviceInfo info{};
    info.device_count = 1;
    info.is_host_cpu = 1;
    info.memory_bytes = installed_memory();
    sdk::set_field(info.description, "The CPU, in plain loops");
    sdk::set_field(info.precisions, "fp32");
    sdk::set_field(info.compile_backends, TH_EAGER_BACKEND);
    return info;
  }

  // The host decomposes every other node. Add a composite's kernel once it is worth one.
  bool supports(const sdk::Program& /*program*/, const sdk::Node& node,
                const sdk::CompileOptions& /*options*/) override {
    return loops::find_kernel(node) != nullptr;
  }

  sdk::PrecisionPolicy resolve_precision(const sdk::Program& /*program*/,
                                         const sdk::PrecisionRequest& request,
                                         const sdk::CompileOptions& /*options*/) override {
    const bool wants_less = request.precision.empty() ? request.mixed : request.precision != "fp32";
    return {.reason = wants_less ? "this device has only fp32" : ""};
  }

  // Every value and its gradient stay until the next batch.
  ThMemoryEstimate preflight(const sdk::Program& program,
                             const sdk::CompileOptions& options) override {
    check_supported(program, options);
    ThMemoryEstimate estimate{};
    for (const sdk::Variable& variable : program.variables)
      estimate.parameter_bytes += sdk::element_count(variable.shape) * sizeof(float);
    estimate.gradient_bytes = estimate.parameter_bytes;
    estimate.optimizer_bytes = program.parameter_count() * sizeof(float) *
                               sdk::read_optimizer(program.optimizer).slots.size();
    const std::vector<bool> is_shared = sdk::shared_values(program);
    for (size_t i = 0; i < program.values.size(); ++i) {
      estimate.activation_bytes += 2 * sizeof(float) * (is_shared[i] ? 1 : options.max_samples) *
                                   sdk::element_count(program.values[i].shape);
    }
    estimate.shares_host_memory = 1;
    estimate.budget_bytes = installed_memory();
    sdk::set_field(estimate.budget_source, "installed RAM");
    sdk::set_field(estimate.backend, TH_EAGER_BACKEND);
    return estimate;
  }

  std::unique_ptr<sdk::Executable> compile(const sdk::Program& program,
                                           const sdk::CompileOptions& options) override {
    check_supported(program, options);
    return loops::make_executable(program);
  }
};

std::unique_ptr<sdk::Device> open_loops(const sdk::Host& /*host*/, int32_t index) {
  if (index != 0) throw sdk::Error(TH_INVALID, "there is one device, number 0");
  return std::make_unique<Device>();
}

}  // namespace

const ThPlugin* trainhost_plugin_entry(uint32_t /*host_major*/, uint32_t /*host_minor*/) {
  static const ThPlugin table = sdk::plugin_table(
      {.name = "loops", .version = "1.0", .runtime = "C++", .priority = -1, .open = open_loops});
  return &table;
}
