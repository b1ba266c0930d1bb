#include <trainhost/sdk/error.hpp>
#include <trainhost/torch/memory.hpp>
#include <trainhost/torch/policy.hpp>

#include <algorithm>
#include <iterator>
#include <sstream>

namespace trainhost::kit {
namespace {

std::string joined(std::span<const std::string> words, const char* separator) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : separator) + word;
  return text;
}

}  // namespace

std::string choose_backend(const sdk::CompileOptions& options, std::span<const std::string> offered,
                           const std::string& free, const std::string& best) {
  if (options.backend.empty()) {
    if (options.effort == TH_COMPILE_NEVER) return TH_EAGER_BACKEND;
    return options.effort == TH_COMPILE_BEST ? best : free;
  }
  if (std::ranges::count(offered, options.backend) == 0) {
    throw sdk::Error(
        TH_UNSUPPORTED,
        "there is no compile backend called " + options.backend +
            " on this device; set training.compile_backend to one of: " + joined(offered, ", "));
  }
  return options.backend;
}

ThDeviceInfo device_info(const std::string& description, uint64_t memory_bytes,
                         const PrecisionFacts& precisions, std::span<const std::string> backends) {
  std::vector<std::string> names = precisions.native;
  names.insert(names.begin(), "fp32");
  ThDeviceInfo info{};
  info.device_count = 1;
  info.memory_bytes = memory_bytes;
  sdk::set_field(info.description, description);
  sdk::set_field(info.precisions, joined(names, " "));
  sdk::set_field(info.compile_backends, joined(backends, " "));
  return info;
}

PolicyDevice::Clock::time_point PolicyDevice::when_idle() {
  try {
    synchronize();
  } catch (const std::exception& error) {
    // A range cannot fail. The device's next call does, with the same cause.
    host_.log(TH_LOG_DEBUG, error.what());
  }
  return Clock::now();
}

void PolicyDevice::begin_range(std::string_view name) noexcept {
  open_ranges_.emplace_back("device_seconds." + std::string(name), when_idle());
}

void PolicyDevice::end_range() noexcept {
  if (open_ranges_.empty()) return;
  const auto& [metric, start] = open_ranges_.back();
  seconds_[metric] += std::chrono::duration<double>(when_idle() - start).count();
  host_.report_metric(metric.c_str(), seconds_[metric]);
  open_ranges_.pop_back();
}

sdk::Assumption PolicyDevice::assume(const sdk::Hardware& hardware, const sdk::Program& program,
                                     const sdk::PrecisionRequest& request,
                                     const sdk::CompileOptions& options) {
  std::istringstream words(hardware.precisions);
  const PrecisionFacts facts{{std::istream_iterator<std::string>(words), {}}, {}};
  sdk::CompileOptions there = options;
  there.precision = choose_precision(request, facts, program);
  ThMemoryEstimate memory = estimate_memory(program, there, true);
  memory.budget_bytes = hardware.memory_bytes;
  sdk::set_field(memory.budget_source, "the assumed device's memory");
  return {there.precision, memory};
}

std::vector<std::string> PolicyDevice::layer_precisions(const sdk::Program& program,
                                                        const sdk::PrecisionPolicy& policy,
                                                        bool assumed) {
  return kit::layer_precisions(program, policy.precision, is_gpu_ || assumed);
}

}  // namespace trainhost::kit
