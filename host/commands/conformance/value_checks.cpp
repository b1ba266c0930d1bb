// Each op's outputs, gradients and updates against PyTorch's, in the backends under test.
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "commands/conformance/backends.hpp"
#include "commands/conformance/checks.hpp"
#include "commands/conformance/comparison.hpp"
#include "commands/conformance/places.hpp"

namespace trainhost::conformance {
namespace {

struct Compiled {
  std::unique_ptr<Exercise> exercise;
  std::string warning;  // set where the default is not the backend that the pre-flight expected
};

Compiled compile_case(const Device& device, const Case& model, const sdk::CompileOptions& options) {
  const sdk::Program& program = model.model.program;
  try {
    const std::string wanted =
        options.backend.empty() ? predicted_backend(device, program, options) : "";
    auto exercise = std::make_unique<Exercise>(device, model, options);
    const std::string used = exercise->executable.backend();
    return {std::move(exercise),
            wanted.empty() || used == wanted ? "" : require_warning(wanted, used)};
  } catch (const Refusal& refusal) {
    if (refusal.status != TH_UNSUPPORTED) throw;
    // A large case may be declined for its size, which is no op's.
    if (model.is_large() || names_an_op(refusal.what(), program)) throw Skip(refusal.what());
    throw Violation(
        placed(fmt::format("it declines without naming an op: {}", refusal.what()), model));
  } catch (const Violation& violation) {
    throw Violation(placed(violation.what(), model));
  }
}

// A plugin may choose its default by the model. But where that is not its usual one, it must give
// the usual one when that is named, or else say that it does not.
void require_open_choice(Subject& subject, const Device& device, const Case& model,
                         const std::string& used) {
  sdk::CompileOptions options = subject.options(model);
  options.backend = subject.usual_backend(device);
  if (options.backend == used) return;
  try {
    is_accepted([&] {
      recent_warnings();
      const Executable executable = device.compile(model.model.program, options);
      if (executable.backend() != options.backend)
        require_warning(options.backend, executable.backend());
    });
  } catch (const Violation& violation) {
    throw Violation(placed(violation.what(), model));
  }
}

std::string check_values(Subject& subject, const Case& model) {
  const Device device(subject.strict());
  std::vector<std::string> backends;
  std::string warnings;
  for (const int32_t effort : {TH_COMPILE_IF_FREE, TH_COMPILE_NEVER}) {
    sdk::CompileOptions options = subject.options(model);
    options.effort = effort;
    const auto [exercise, warning] = compile_case(device, model, options);
    if (!warning.empty()) warnings += "; it fell back: " + warning;
    const std::string backend = exercise->executable.backend();
    if (std::ranges::count(backends, backend) > 0) continue;
    backends.push_back(backend);
    try {
      compare_with_pytorch(device, model, options, *exercise);
    } catch (const Violation& violation) {
      throw Violation(fmt::format("in {}, {}", backend, violation.what()));
    }
    if (!options.backend.empty()) break;
    if (effort == TH_COMPILE_IF_FREE) require_open_choice(subject, device, model, backend);
  }
  return fmt::format("{}{}", fmt::join(backends, ", "), warnings);
}

// Each case may be skipped or fall back for a reason of its own, but not all of them.
std::string backend_runs(Subject& subject) {
  const Device device(subject.strict());
  const std::string wanted = subject.usual_backend(device);
  std::string reason;
  for (const Case& model : subject.cases()) {
    try {
      const auto [exercise, warning] = compile_case(device, model, subject.options(model));
      if (exercise->executable.backend() == wanted) return wanted;
      if (reason.empty()) reason = placed(warning, model);
    } catch (const Skip& skip) {
      if (reason.empty()) reason = placed(skip.what(), model);
    }
  }
  throw Violation(fmt::format("{} ran no model: {}", wanted, reason));
}

}  // namespace

std::vector<Check> value_checks(const std::vector<Case>& cases) {
  std::vector<Check> checks{{"compile backend", backend_runs}};
  for (const Case& model : cases) {
    checks.push_back({model.section + ": " + model.name,
                      [&model](Subject& subject) { return check_values(subject, model); },
                      Check::Kind::plain, &model});
  }
  return checks;
}

}  // namespace trainhost::conformance
