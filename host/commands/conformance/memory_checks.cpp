// The pre-flight's predictions against the memory that training then takes.
#include <sys/resource.h>

#include <algorithm>

#include "base/text.hpp"
#include "commands/conformance/checks.hpp"

namespace trainhost::conformance {
namespace {

// What a library may page in, or an allocator round up to, whatever the model.
constexpr uint64_t kSlackBytes = uint64_t{32} << 20U;

uint64_t own_peak_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return usage.ru_maxrss;
#else
  return static_cast<uint64_t>(usage.ru_maxrss) * 1024;
#endif
}

// A CPU's is measured here. For another device, there is only the plugin's word.
uint64_t peak_bytes(const Device& device) {
  if (device.info().is_host_cpu != 0) return own_peak_bytes();
  const std::optional<ThMemoryUsage> usage = device.memory_usage();
  if (!usage) throw Skip("without memory_usage, the device's memory cannot be measured");
  return usage->peak_bytes;
}

uint64_t predicted_bytes(const Device& device, const Case& model,
                         const sdk::CompileOptions& options) {
  std::optional<ThMemoryEstimate> parts;
  try {
    parts = device.preflight(model.model.program, options);
  } catch (const Refusal& refusal) {
    if (refusal.status == TH_UNSUPPORTED) throw Skip(refusal.what());
    throw;
  }
  if (!parts) throw Skip("it has no pre-flight");
  const std::string_view backend = sdk::field_text(parts->backend);
  if (!options.backend.empty() && !backend.empty() && backend != options.backend)
    throw Skip(fmt::format("it would run in {}, not in {}", backend, options.backend));
  return parts->parameter_bytes + parts->gradient_bytes + parts->optimizer_bytes +
         parts->activation_bytes + parts->workspace_bytes;
}

std::string honest_prediction(Subject& subject, const std::string& name) {
  const Device device(subject.strict(std::nullopt));
  const Case& small = subject.simplest(device);
  Exercise(device, small, subject.options(small)).update(0);

  Case model = memory_case(name);
  const sdk::Program& program = model.model.program;
  model.start = initial_weights(model.model);
  model.inputs.assign(model.samples() * sdk::element_count(program.values[program.inputs[0]].shape),
                      0.5F);
  model.labels.assign(model.samples(), 0);
  const sdk::CompileOptions options = subject.options(model);
  const uint64_t predicted = predicted_bytes(device, model, options);
  const uint64_t before = peak_bytes(device);
  Exercise exercise(device, model, options);
  for (int64_t update = 0; update < kUpdates; ++update) exercise.update(update);
  device.synchronize();
  const uint64_t taken = peak_bytes(device) - before;
  std::string figures =
      fmt::format("it predicted {} and took {}", format_bytes(predicted), format_bytes(taken));
  require(taken <= (predicted * 5 / 4) + kSlackBytes, "{}, so a run that it allows may be killed",
          figures);
  require(predicted <= 4 * (taken + kSlackBytes), "{}, so it refuses runs that would fit", figures);
  return figures;
}

std::string allocates_nothing(Subject& subject) {
  const Device device(subject.strict());
  const Case model = memory_case("vast");
  const uint64_t before = own_peak_bytes();
  const uint64_t predicted = predicted_bytes(device, model, subject.options(model));
  const uint64_t taken = own_peak_bytes() - before;
  const uint64_t weights = model.model.program.parameter_count() * sizeof(float);
  require(taken <= kSlackBytes, "the prediction itself took {}", format_bytes(taken));
  require(predicted >= weights, "it predicted {} for {} of weights", format_bytes(predicted),
          format_bytes(weights));
  return "it predicted " + format_bytes(predicted);
}

}  // namespace

std::vector<Check> memory_checks() {
  std::vector<Check> checks;
  for (const std::string name : {"weights", "activations"}) {
    checks.push_back({"pre-flight: " + name,
                      [name](Subject& subject) { return honest_prediction(subject, name); },
                      Check::Kind::alone});
  }
  checks.push_back({"pre-flight: a vast model", allocates_nothing, Check::Kind::alone});
  return checks;
}

}  // namespace trainhost::conformance
