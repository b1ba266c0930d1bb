#include <torch/csrc/inductor/aoti_torch/c/shim.h>
#include <torch/version.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/torch/device.hpp>
#include <trainhost/torch/memory.hpp>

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

// Its C++ interface changes with each minor release, and not always in a way that the loader sees.
Device::Device(const sdk::Host& host, bool is_gpu) : host_(host), is_gpu_(is_gpu) {
  const uint64_t loaded = aoti_torch_abi_version();  // a byte for each part, from the highest
  const uint64_t major = loaded >> 56U;
  const uint64_t minor = (loaded >> 48U) & 0xFFU;
  if (major == TORCH_VERSION_MAJOR && minor == TORCH_VERSION_MINOR) return;
  throw sdk::Error(TH_DEVICE_ERROR, "it is built on LibTorch " TORCH_VERSION
                                    ", but has been given " +
                                        std::to_string(major) + "." + std::to_string(minor) +
                                        "; give it that release, or build it on this one");
}

Device::Clock::time_point Device::when_idle() {
  try {
    synchronize();
  } catch (const std::exception& error) {
    // A range cannot fail. The device's next call does, with the same cause.
    host_.log(TH_LOG_DEBUG, error.what());
  }
  return Clock::now();
}

void Device::begin_range(std::string_view name) noexcept {
  open_ranges_.emplace_back("device_seconds." + std::string(name), when_idle());
}

void Device::end_range() noexcept {
  if (open_ranges_.empty()) return;
  const auto& [metric, start] = open_ranges_.back();
  seconds_[metric] += std::chrono::duration<double>(when_idle() - start).count();
  host_.report_metric(metric.c_str(), seconds_[metric]);
  open_ranges_.pop_back();
}

sdk::Assumption Device::assume(const sdk::Hardware& hardware, const sdk::Program& program,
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

std::vector<std::string> Device::layer_precisions(const sdk::Program& program,
                                                  const sdk::PrecisionPolicy& policy,
                                                  bool assumed) {
  return kit::layer_precisions(program, policy.precision, is_gpu_ || assumed);
}

}  // namespace trainhost::kit
