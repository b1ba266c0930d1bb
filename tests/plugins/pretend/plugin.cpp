// A pretend GPU on the C++ SDK, with every extension that the host's choices depend on. Its options
// say how it behaves, and it takes its name from its file, so a test may install several.
// PRETEND_OPENINGS names a file that gets a line each time that a device opens, and with
// PRETEND_ABSENT none does. PRETEND_SORTS_INPUTS and PRETEND_READS_CLOCK are faults for
// check-plugin.
#include <dlfcn.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/export.hpp>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "executable.hpp"
#include "native/native.hpp"

namespace pretend {
namespace {

constexpr int32_t kDevices = 4;
constexpr std::array kOptions{
    sdk::integer_option("room", 1'000'000, 0, 1'000'000, "The most samples that it keeps."),
    sdk::integer_option("memory", 0, 0, 0, "Its memory in bytes; 0 is unknown."),
    sdk::real_option("start_seconds", 4, 0, 1e6, "What it takes to start."),
    sdk::real_option("step_seconds", 1e-8, 0, 10, "What a step takes; 0 gives no estimate."),
    sdk::text_option("lacks", "", "An op that it declines."),
    sdk::switch_option("reduces", true, "Whether it adds up the ranks' gradients itself."),
    sdk::choice_option("mood", "calm", "calm eager broken", "broken refuses the options.")};

std::string own_name() {
  Dl_info library{};
  dladdr(&kOptions, &library);
  const std::string stem = std::filesystem::path(library.dli_fname).stem();
  return stem.substr(stem.find('_') + 1);
}

class Device final : public sdk::Device {
 public:
  explicit Device(const sdk::Host& host) : host_(host) {}

  ThDeviceInfo describe() const override {
    ThDeviceInfo info{};
    info.device_count = kDevices;
    sdk::set_field(info.description, "a pretend GPU");
    sdk::set_field(info.precisions, "fp32");
    sdk::set_field(info.compile_backends, "native");
    return info;
  }

  void set_options(const sdk::OptionValues& values) override {
    if (values.text("mood") == "broken") throw sdk::Error(TH_INVALID, "it is in no mood");
    options_ = values;
    counts_["is_eager"] = values.text("mood") == "eager" ? 1 : 0;
    counts_["start_seconds"] = values.real("start_seconds");
  }

  sdk::PrecisionPolicy resolve_precision(const sdk::Program& /*program*/,
                                         const sdk::PrecisionRequest& /*request*/,
                                         const sdk::CompileOptions& /*options*/) override {
    return {};
  }

  ThMemoryEstimate preflight(const sdk::Program& program,
                             const sdk::CompileOptions& options) override {
    check_ops(program);
    ThMemoryEstimate estimate =
        trainhost::cpu::estimate_native_memory(program, options.max_samples, {});
    estimate.budget_bytes = options_.integer("memory");
    sdk::set_field(estimate.budget_source, "its memory");
    return estimate;
  }

  std::optional<sdk::TimeEstimate> estimate_time(const sdk::Program& /*program*/,
                                                 const sdk::CompileOptions& /*options*/) override {
    if (options_.real("step_seconds") == 0) return std::nullopt;
    const double drift = std::getenv("PRETEND_READS_CLOCK") != nullptr ? ++counts_["estimates"] : 0;
    return sdk::TimeEstimate{options_.real("start_seconds") + drift, options_.real("step_seconds")};
  }

  std::unique_ptr<sdk::Executable> compile(const sdk::Program& program,
                                           const sdk::CompileOptions& options) override {
    check_ops(program);
    return std::make_unique<Executable>(
        trainhost::cpu::compile_native(program, options.max_samples, {}, host_), program,
        options_.integer("room"), sum_.get(), counts_, is_busy_);
  }

  bool join(const ThRanks& ranks) override {
    if (options_.is_on("reduces")) sum_ = std::make_unique<SharedSum>(ranks);
    return sum_ != nullptr;
  }

  void synchronize() override { counts_["waits"] += std::exchange(is_busy_, false) ? 1 : 0; }
  void end_range() noexcept override {
    for (const auto& [name, count] : counts_) host_.report_metric(name.c_str(), count);
  }

 private:
  void check_ops(const sdk::Program& program) const {
    for (const sdk::Node& node : program.nodes) {
      if (node.op == options_.text("lacks")) node.decline("it has no such kernel");
    }
  }

  sdk::Host host_;
  sdk::OptionValues options_{kOptions};
  std::unique_ptr<SharedSum> sum_;
  Counts counts_;
  bool is_busy_ = false;
};

std::unique_ptr<sdk::Device> open_device(const sdk::Host& host, int32_t index) {
  if (index < 0 || index >= kDevices) throw sdk::Error(TH_INVALID, "there is no such device");
  if (const char* file = std::getenv("PRETEND_OPENINGS"))
    std::ofstream(file, std::ios::app) << own_name() << " " << getpid() << "\n";
  if (std::getenv("PRETEND_ABSENT") != nullptr)
    throw sdk::Error(TH_DEVICE_ERROR, "it is unplugged");
  return std::make_unique<Device>(host);
}

}  // namespace
}  // namespace pretend

const ThPlugin* trainhost_plugin_entry(uint32_t /*host_major*/, uint32_t /*host_minor*/) {
  static const std::string name = pretend::own_name();
  static const ThPlugin table = trainhost::sdk::plugin_table({.name = name.c_str(),
                                                              .version = "1.0",
                                                              .priority = 10,
                                                              .open = pretend::open_device,
                                                              .options = pretend::kOptions});
  return &table;
}
