// State, determinism, the queue of results, divergence and the precision policy.
#include <fmt/ranges.h>
#include <trainhost/sdk/executable.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "commands/conformance/checks.hpp"
#include "commands/conformance/places.hpp"

namespace trainhost::conformance {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Runs `body` for each small case that the backend under test accepts.
std::string for_each_case(Subject& subject, const Device& device,
                          const std::function<void(const Case&, Exercise&)>& body) {
  int count = 0;
  for (const Case& model : subject.cases()) {
    if (model.is_large()) continue;
    try {
      count += is_accepted([&] {
        Exercise exercise(device, model, subject.options(model));
        body(model, exercise);
      });
    } catch (const Violation& violation) {
      throw Violation(
          fmt::format("in the case \"{}\", {}", model.name, placed(violation.what(), model)));
    }
  }
  require(count > 0, "compile declines every model");
  return fmt::format("{} models", count);
}

void require_listed_state(const Case& model, Exercise& exercise) {
  const sdk::Program& program = model.model.program;
  const std::vector<sdk::State> wanted =
      sdk::standard_state(program, sdk::read_optimizer(program.optimizer));
  const std::vector<StateEntry>& listed = exercise.executable.state();
  for (const sdk::State& state : wanted) {
    const auto found = std::ranges::find(listed, state.name, &StateEntry::name);
    require(found != listed.end(), "ThExecutableInfo.state lacks {}", state.name);
    require(found->shape == state.shape && sdk::same_type(found->dtype, state.dtype),
            "{} is listed with the wrong shape or type", state.name);
  }
  for (const StateEntry& entry : listed) {
    require(entry.name.starts_with(TH_OWN_STATE_PREFIX) ||
                std::ranges::count(wanted, entry.name, &sdk::State::name) == 1,
            "the plugin's own state {} must start with " TH_OWN_STATE_PREFIX, entry.name);
  }
}

std::string state_round_trip(Subject& subject) {
  const Device device(subject.strict());
  return for_each_case(subject, device, [&](const Case& model, Exercise& exercise) {
    require_listed_state(model, exercise);
    exercise.update(0);
    const Snapshot trained = exercise.snapshot();
    exercise.infer();
    std::string name = first_difference(trained, exercise.snapshot());
    require(name.empty(), "infer changed {}", name);
    Exercise other(device, model, subject.options(model));
    other.restore(trained);
    name = first_difference(trained, other.snapshot());
    require(name.empty(), "{} is not read as it was written", name);
  });
}

// Other devices than the CPU may add up in any order. The values' checks bound what that does.
std::string same_twice(Subject& subject, bool resumes) {
  const Device device(subject.strict());
  std::vector<std::string> inexact;
  const std::string remark = for_each_case(subject, device, [&](const Case& model, Exercise& one) {
    Exercise other(device, model, subject.options(model));
    for (int64_t update = 0; update < kUpdates; ++update) {
      if (resumes && update == kUpdates - 1) other.restore(one.snapshot());
      one.update(update);
      if (!resumes || update == kUpdates - 1) other.update(update);
    }
    const std::string name = first_difference(one.snapshot(), other.snapshot());
    if (name.empty()) return;
    require(device.info().is_host_cpu == 0, "{} differs {}", name,
            resumes ? "after resuming from the listed state" : "between two equal runs");
    for (const sdk::Variable& variable : model.model.program.variables)
      require_close(other.read("", variable), one.read("", variable), variable.name);
    inexact.push_back(model.name);
  });
  if (inexact.empty()) return remark + ", bit for bit";
  return fmt::format("{}; only within rounding for {}", remark, fmt::join(inexact, ", "));
}

std::string result_queue(Subject& subject) {
  const Device device(subject.strict());
  const Case& model = subject.simplest(device);
  Exercise exercise(device, model, subject.options(model));
  Executable& executable = exercise.executable;
  for (int64_t i = 0; i < TH_MAX_QUEUED_RESULTS; ++i)
    executable.forward_backward(exercise.batch(0, 1 + (i % model.samples())), exercise.step(i));
  for (int64_t i = 0; i < TH_MAX_QUEUED_RESULTS; ++i) {
    std::optional<ThResult> result = executable.next_result(false);
    if (!result) result = executable.next_result(true);
    require(result && result->update == i && result->samples == 1 + (i % model.samples()),
            "of {} queued results, number {} is another step's", int{TH_MAX_QUEUED_RESULTS}, i);
  }
  return "";
}

// The host does this for several ranks.
std::string written_gradients(Subject& subject) {
  const Device device(subject.strict());
  const Case& model = subject.simplest(device);
  Exercise exercise(device, model, subject.options(model));
  exercise.accumulate(0);
  for (const sdk::Variable& variable : model.model.program.variables) {
    if (!variable.is_parameter) continue;
    std::vector<float> gradient = exercise.read("gradient/", variable);
    for (float& element : gradient) element *= 2;
    exercise.executable.write_state("gradient/" + variable.name, variable.shape, gradient);
  }
  require_close({{static_cast<float>(exercise.apply(0).gradient_norm)}},
                {{2 * model.expected.at("norm")[0]}}, "the norm of the doubled gradients");
  return "";
}

std::string divergence(Subject& subject) {
  const Device device(subject.strict());
  Case model = subject.simplest(device);
  const auto require_outcome = [&](const char* what, int32_t outcome, const auto& update) {
    Exercise exercise(device, model, subject.options(model));
    const Snapshot before = exercise.snapshot();
    const int32_t given = update(exercise).outcome;
    require(given == outcome, "{} gives the outcome {}, not {}", what, given, outcome);
    const std::string changed = first_difference(before, exercise.snapshot());
    require(changed.empty(), "{} changed {}", what, changed);
  };
  require_outcome("an infinite gradient", TH_OUTCOME_NONFINITE_GRADIENT, [&](Exercise& exercise) {
    const sdk::Variable& variable = model.model.program.variables.front();
    exercise.accumulate(0);
    exercise.executable.write_state("gradient/" + variable.name, variable.shape,
                                    std::vector(model.start.front().size(), kInfinity));
    return exercise.apply(0);
  });
  const auto update = [](Exercise& exercise) { return exercise.update(0); };
  model.inputs.front() = std::numeric_limits<float>::quiet_NaN();
  require_outcome("a NaN loss", TH_OUTCOME_NONFINITE_LOSS, update);
  model.parts = {2, model.samples() - 2};
  require_outcome("a NaN loss in an earlier batch", TH_OUTCOME_NONFINITE_LOSS, update);
  return "";
}

void require_sound_step(const Device& device, const Case& model,
                        const sdk::CompileOptions& options) {
  const sdk::PrecisionPolicy& policy = options.precision;
  Exercise exercise(device, model, options);
  require_close(exercise.infer(), model.expected.at("output"),
                "the output under " + policy.precision + ", which must stay float32");
  const ThResult result = exercise.update(0);
  require(result.outcome == TH_OUTCOME_DONE ||
              (result.outcome == TH_OUTCOME_SKIPPED && policy.loss_scaling),
          "a step in {} has the outcome {}", policy.precision, result.outcome);
  const double loss = model.expected.at("loss")[0];
  require(std::abs(result.loss_sum - loss) < 0.1 * loss,
          "the loss in {} is {:.4g}, and should be near {:.4g}", policy.precision, result.loss_sum,
          loss);
}

std::string precision_policy(Subject& subject) {
  const Device device(subject.strict());
  if (device.plugin().table.resolve_precision == nullptr) throw Skip("it has none");
  const Case& model = subject.simplest(device);
  std::set<std::string> used;
  std::set<std::string> fallen_back;
  for (const std::string asked : {"", "mixed", "fp32", "tf32", "bf16", "fp16", "fp8"}) {
    sdk::CompileOptions options = subject.options(model);
    const sdk::PrecisionPolicy policy = options.precision = device.resolve_precision(
        model.model.program, {asked == "mixed" ? "" : asked, asked == "mixed"}, options);
    const bool is_granted = asked.empty() || asked == policy.precision ||
                            (asked == "mixed" && policy.precision != "fp32");
    require(is_granted || (asked != "fp32" && !policy.reason.empty()),
            "asked for {}, it gives {}{}", asked, policy.precision,
            asked == "fp32" ? "" : " and no reason");
    if (!used.insert(policy.precision).second) continue;
    try {
      require_sound_step(device, model, options);
    } catch (const Fallback&) {
      // The backend under test lacks this precision, but the plugin has granted it.
      sdk::CompileOptions elsewhere = options;
      elsewhere.backend.clear();
      require_sound_step(device, model, elsewhere);
      fallen_back.insert(policy.precision);
    }
  }
  std::erase_if(used,
                [&](const std::string& precision) { return fallen_back.contains(precision); });
  std::string remark = fmt::format("trained in {}", fmt::join(used, ", "));
  if (!fallen_back.empty())
    remark += fmt::format("; falls back in {}", fmt::join(fallen_back, ", "));
  return remark;
}

}  // namespace

std::vector<Check> training_checks() {
  return {{"state round trip", state_round_trip},
          {"determinism", [](Subject& subject) { return same_twice(subject, false); }},
          {"resuming", [](Subject& subject) { return same_twice(subject, true); }},
          {"queued results", result_queue},
          {"written gradients", written_gradients},
          {"divergence", divergence},
          {"precision policy", precision_policy}};
}

}  // namespace trainhost::conformance
