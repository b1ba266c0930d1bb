// Which models of the zoo a plugin takes. It compiles only where that costs no wait.
#include "commands/conformance/backends.hpp"
#include "commands/conformance/checks.hpp"
#include "device/op_support.hpp"

namespace trainhost::conformance {
namespace {

sdk::CompileOptions left_to_plugin(sdk::CompileOptions options, int32_t effort) {
  options.backend.clear();
  options.effort = effort;
  return options;
}

// Only compile warns of the reason, and it is asked only if the backend that it then uses is quick.
std::string why_it_falls_back(const Device& device, const sdk::Program& program,
                              const sdk::CompileOptions& options, const std::string& used) {
  std::string reason = fmt::format("it would run in {}, not in {}", used, options.backend);
  if (used != TH_EAGER_BACKEND &&
      used != predicted_backend(device, program, left_to_plugin(options, TH_COMPILE_IF_FREE)))
    return reason;
  recent_warnings();
  device.compile(program, options);
  const std::string warning = recent_warnings();
  return warning.empty() ? reason : warning;
}

ZooVerdict try_model(const Device& device, const Case& model, const sdk::CompileOptions& options) {
  const sdk::Program& program = model.model.program;
  ZooVerdict verdict{model.name, program.values[program.inputs[0]].shape};
  verdict.reason = unfit_without_extension(device.plugin(), program);
  if (!verdict.reason.empty()) return verdict;
  try {
    const std::optional<ThMemoryEstimate> estimate = device.preflight(program, options);
    // A pre-flight may count the bytes of an op that compile then declines.
    verdict.backend = device.compile(program, left_to_plugin(options, TH_COMPILE_NEVER)).backend();
    const std::string predicted(estimate ? sdk::field_text(estimate->backend) : "");
    if (!predicted.empty()) verdict.backend = predicted;
    verdict.runs = options.backend.empty() || verdict.backend == options.backend;
    if (verdict.runs) return verdict;
    verdict.reason = predicted.empty()
                         ? "no pre-flight says whether " + options.backend + " takes it"
                         : why_it_falls_back(device, program, options, predicted);
  } catch (const Refusal& refusal) {
    if (refusal.status != TH_UNSUPPORTED && refusal.status != TH_OUT_OF_MEMORY) {
      throw Violation(fmt::format("with {}, {} failed ({}): {}", model.name, refusal.function,
                                  status_name(refusal.status), refusal.what()));
    }
    verdict.backend.clear();
    verdict.reason = refusal.what();
  }
  return verdict;
}

std::string list_models(Subject& subject) {
  const Device device(subject.strict());
  const std::vector<Case> models = zoo_cases();
  int count = 0;
  for (const Case& model : models) {
    const ZooVerdict verdict = try_model(device, model, subject.options(model));
    count += verdict.runs ? 1 : 0;
    subject.report(verdict);
  }
  return fmt::format("it takes {} of {} models", count, models.size());
}

}  // namespace

std::vector<Check> zoo_checks() {
  return {{"zoo", list_models}};
}

}  // namespace trainhost::conformance
