#include "device/device.hpp"

#include <trainhost/review.h>
#include <trainhost/sdk/program_codec.hpp>

#include <algorithm>
#include <cmath>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "device/op_support.hpp"
#include "device/plugin_options.hpp"

namespace trainhost {
namespace {

void log(void* /*context*/, int32_t level, const char* message) noexcept {
  spdlog::level::level_enum severity = spdlog::level::info;
  if (level == TH_LOG_DEBUG) severity = spdlog::level::debug;
  if (level >= TH_LOG_WARNING) severity = spdlog::level::warn;
  logger().log(severity, "{}", sdk::text_of(message));
}

// Calls body(ThProgram*, ThCompileOptions*).
template <class Body>
void with_encoded(const sdk::Program& program, const sdk::CompileOptions& options,
                  const Body& body) {
  const sdk::EncodedProgram encoded(program);
  const ThPrecisionPolicy precision = sdk::encode_precision(options.precision);
  const ThCompileOptions record{sizeof record,         options.effort,
                                options.max_samples,   options.backend.c_str(),
                                options.mode.c_str(),  &precision,
                                options.usual_samples, sdk::array_of(options.usual_groups)};
  body(encoded.get(), &record);
}

ThPrecisionRequest encode_request(const sdk::PrecisionRequest& request,
                                  const ThCompileOptions* options) {
  return {sizeof(ThPrecisionRequest), request.mixed ? 1 : 0, request.precision.c_str(), options};
}

}  // namespace

Device::Device(Plugin plugin, int64_t local_rank)
    : plugin_(std::move(plugin)), services_{sizeof(ThHost), this, log, report_metric} {
  const auto open = [&](int64_t index) {
    info_ = sdk::blank_record<ThDeviceInfo>();
    plugin_.call("open its device", plugin_.table.open_device, &services_,
                 static_cast<int32_t>(index), &handle_, &info_);
  };
  // Its own first, since to open a GPU only to count them takes memory from another rank.
  try {
    open(local_rank);
    return;
  } catch (const Failure&) {
    if (local_rank == 0) throw;
  }
  open(0);
  const int64_t index = local_rank % std::max(info_.device_count, 1);
  if (index == 0) return;
  Plugin::notify(plugin_.table.close_device, handle_);
  open(index);
}

Device::~Device() {
  Plugin::notify(plugin_.table.close_device, handle_);
}

void Device::set_options(const PluginSections& sections) {
  const std::vector<OptionValue> values = read_options(plugin_, sections);
  if (values.empty()) return;
  std::vector<ThOptionValue> records;
  records.reserve(values.size());
  for (const OptionValue& value : values) {
    records.push_back(
        {sizeof(ThOptionValue), value.name.c_str(), value.integer, value.real, value.text.c_str()});
  }
  const ThArray array = sdk::array_of(records);
  try {
    plugin_.call("take these options", plugin_.options.set_options, handle_, &array);
  } catch (const Failure& failure) {
    sections.at(plugin_.name).reject(failure.what());
  }
}

Rewritten Device::suited(const sdk::Program& program, const sdk::CompileOptions& options) const {
  const auto supports = [&](const sdk::Program& current) {
    std::vector<int32_t> answers(current.nodes.size());
    with_encoded(current, options, [&](const ThProgram* encoded, const ThCompileOptions* record) {
      plugin_.call("say what it runs", plugin_.ops.supports, handle_, encoded, record,
                   answers.data());
    });
    return std::vector<bool>(answers.begin(), answers.end());
  };
  if (const std::string reason = unfit_without_extension(plugin_, program); !reason.empty()) {
    fail(ExitCode::backend_unavailable,
         "the {} plugin cannot run this model (unsupported): {}; use a later release of it, or "
         "--backend cpu",
         plugin_.name, reason);
  }
  if (plugin_.ops.supports != nullptr) {
    if (std::optional<Rewritten> own = lowered(program, supports)) return std::move(*own);
  }
  return unchanged(program);
}

std::optional<sdk::TimeEstimate> Device::estimate_time(const sdk::Program& program,
                                                       const sdk::CompileOptions& options) const {
  if (plugin_.timing.estimate_time == nullptr) return std::nullopt;
  auto time = sdk::blank_record<ThTimeEstimate>();
  with_encoded(suited(program, options).program, options,
               [&](const ThProgram* encoded, const ThCompileOptions* record) {
                 plugin_.call("plan the run", plugin_.timing.estimate_time, handle_, encoded,
                              record, &time);
               });
  if (time.step_seconds <= 0 || time.start_seconds < 0 ||
      !std::isfinite(time.start_seconds + time.step_seconds))
    return std::nullopt;
  return sdk::TimeEstimate{time.start_seconds, time.step_seconds};
}

sdk::PrecisionPolicy Device::resolve_precision(const sdk::Program& program,
                                               const sdk::PrecisionRequest& request,
                                               const sdk::CompileOptions& options) const {
  if (plugin_.table.resolve_precision == nullptr) {
    const bool wants_less = request.precision.empty() ? request.mixed : request.precision != "fp32";
    return {.reason = wants_less ? "this plugin has no precision policy" : ""};
  }
  auto policy = sdk::blank_record<ThPrecisionPolicy>();
  with_encoded(suited(program, options).program, options,
               [&](const ThProgram* encoded, const ThCompileOptions* compile) {
                 const ThPrecisionRequest record = encode_request(request, compile);
                 plugin_.call("choose a precision", plugin_.table.resolve_precision, handle_,
                              encoded, &record, &policy);
               });
  return sdk::decode_precision(&policy);
}

sdk::Assumption Device::assume(const sdk::Hardware& hardware, const sdk::Program& program,
                               const sdk::PrecisionRequest& request,
                               const sdk::CompileOptions& options) const {
  if (plugin_.review.assume == nullptr) {
    fail(ExitCode::backend_unavailable,
         "the {} plugin cannot estimate for other hardware; add --backend cpu", plugin_.name);
  }
  const ThHardware facts{sizeof facts, hardware.precisions.c_str(), hardware.memory_bytes};
  auto policy = sdk::blank_record<ThPrecisionPolicy>();
  auto estimate = sdk::blank_record<ThMemoryEstimate>();
  with_encoded(suited(program, options).program, options,
               [&](const ThProgram* encoded, const ThCompileOptions* compile) {
                 const ThPrecisionRequest record = encode_request(request, compile);
                 plugin_.call("estimate for other hardware", plugin_.review.assume, handle_, &facts,
                              encoded, &record, &policy, &estimate);
               });
  return {sdk::decode_precision(&policy), estimate};
}

std::vector<std::string> Device::layer_precisions(const sdk::Program& program,
                                                  const sdk::PrecisionPolicy& policy,
                                                  bool assumed) const {
  sdk::CompileOptions options;
  options.precision = policy;
  const Rewritten own = suited(program, options);
  std::vector<ThLayerInfo> layers(own.origins.size(), sdk::blank_record<ThLayerInfo>());
  std::vector<ThLayerInfo*> outputs(layers.size());
  for (size_t i = 0; i < layers.size(); ++i) outputs[i] = &layers[i];
  if (plugin_.review.describe_layers != nullptr) {
    const ThPrecisionPolicy record = sdk::encode_precision(policy);
    plugin_.call("describe the layers", plugin_.review.describe_layers, handle_,
                 sdk::EncodedProgram(own.program).get(), &record, assumed ? 1 : 0, outputs.data());
  }
  // A layer that is decomposed has its products' precision, which is the lowest of its parts'.
  const std::string_view usual = layers.empty() ? "" : sdk::field_text(layers[0].precision);
  std::vector<std::string> precisions(program.nodes.size());
  for (size_t i = 0; i < layers.size(); ++i) {
    std::string& precision = precisions[own.origins[i]];
    if (precision.empty() || precision == "fp32") precision = sdk::field_text(layers[i].precision);
  }
  std::ranges::replace(precisions, std::string(), std::string(usual));
  return precisions;
}

std::optional<ThMemoryEstimate> Device::preflight(const sdk::Program& program,
                                                  const sdk::CompileOptions& options) const {
  if (plugin_.table.preflight == nullptr) return std::nullopt;
  auto estimate = sdk::blank_record<ThMemoryEstimate>();
  with_encoded(suited(program, options).program, options,
               [&](const ThProgram* encoded, const ThCompileOptions* record) {
                 plugin_.call("plan the run", plugin_.table.preflight, handle_, encoded, record,
                              &estimate);
               });
  return estimate;
}

Executable Device::compile(const sdk::Program& program, const sdk::CompileOptions& options) const {
  ThExecutable* executable = nullptr;
  auto info = sdk::blank_record<ThExecutableInfo>();
  Rewritten own = suited(program, options);
  with_encoded(own.program, options, [&](const ThProgram* encoded, const ThCompileOptions* record) {
    plugin_.call("compile the model", plugin_.table.compile, handle_, encoded, record, &executable,
                 &info);
  });
  return {plugin_, program, executable, info, std::move(own.origins)};
}

void Device::join(const ThRanks& ranks) {
  if (plugin_.ranks.join == nullptr || plugin_.ranks.reduce == nullptr) return;
  int32_t joined = 0;
  plugin_.call("join the other ranks", plugin_.ranks.join, handle_, &ranks, &joined);
  reduces_ = joined != 0;
}

void Device::configure(int threads, int sharers) const {
  if (plugin_.performance.configure == nullptr) return;
  const ThPerformanceOptions options{sizeof options, threads, sharers};
  plugin_.call("set up its device", plugin_.performance.configure, handle_, &options);
}

void Device::synchronize() const {
  if (plugin_.performance.synchronize == nullptr) return;
  plugin_.call("finish its work", plugin_.performance.synchronize, handle_);
}

std::optional<ThMemoryUsage> Device::memory_usage() const {
  if (plugin_.performance.memory_usage == nullptr) return std::nullopt;
  auto usage = sdk::blank_record<ThMemoryUsage>();
  plugin_.call("measure its memory", plugin_.performance.memory_usage, handle_, &usage);
  return usage.peak_bytes == 0 ? std::nullopt : std::optional(usage);
}

Device::Range::Range(const Device& device, const char* name) : device_(device) {
  Plugin::notify(device_.plugin_.performance.begin_range, device_.handle_, name);
}

Device::Range::~Range() {
  Plugin::notify(device_.plugin_.performance.end_range, device_.handle_);
}

void Device::report_metric(void* context, const char* name, double value) noexcept {
  Device& device = *static_cast<Device*>(context);
  const std::scoped_lock lock(device.metrics_mutex_);
  device.metrics_[std::string(sdk::text_of(name))] = value;
}

std::map<std::string, double> Device::metrics() const {
  const std::scoped_lock lock(metrics_mutex_);
  return metrics_;
}

}  // namespace trainhost
