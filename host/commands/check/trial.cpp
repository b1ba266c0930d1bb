#include "commands/check/trial.hpp"

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "session/stage.hpp"

namespace trainhost {
namespace {

constexpr int64_t kMostSteps = 20;
constexpr int64_t kLeastSteps = 3;
constexpr std::chrono::seconds kEnoughTime(2);

// Returns the worst outcome.
int32_t finish_step(Executable& executable) {
  int32_t outcome = TH_OUTCOME_DONE;
  while (const std::optional<ThResult> result = executable.next_result(true)) {
    if (result->outcome != TH_OUTCOME_DONE) outcome = result->outcome;
  }
  return outcome;
}

TrialRun run_steps(const Setup& setup, const sdk::CompileOptions& options, Weights& gradients) {
  const sdk::Program& program = setup.model.program;
  Timeline timeline(false);
  Stage stage(setup, {options, plan_batches(options.max_samples, options.max_samples, 1, false)},
              setup.first_weights(), timeline);
  Executable& executable = stage.executable;
  const std::vector<Window> order = epoch_order(setup.dataset.training, setup.config, 0);
  BatchBuffer buffer(setup.dataset, options.max_samples);
  const int64_t batches = std::ssize(order) / options.max_samples;
  const std::vector<ThGroup> groups =
      step_groups(setup.model.groups, setup.config.learning_rate, setup.config.weight_decay);
  auto step = sdk::blank_record<ThStep>();
  step.clip_norm = setup.config.grad_clip_norm;
  step.clip_value = setup.config.grad_clip_value;
  step.groups = sdk::array_of(groups);
  const auto batch = [&] {
    return buffer.gather(
        std::span(order).subspan(step.update % batches * options.max_samples, options.max_samples));
  };

  executable.forward_backward(batch(), step);
  finish_step(executable);
  for (const sdk::Variable& variable : program.variables) {
    if (setup.model.learns(variable)) {
      executable.read_state("gradient/" + variable.name, variable.shape, gradients.emplace_back());
    }
  }

  TrialRun run{.backend = executable.backend()};
  std::vector<double> times;
  const Clock::time_point deadline = Clock::now() + kEnoughTime;
  for (; !run.diverged && step.update < kMostSteps; ++step.update) {
    const Clock::time_point start = Clock::now();
    if (step.update >= kLeastSteps && start > deadline) break;
    executable.train_step(batch(), step);
    const int32_t outcome = finish_step(executable);
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    run.overflows += outcome == TH_OUTCOME_SKIPPED ? 1 : 0;
    run.diverged = outcome != TH_OUTCOME_SKIPPED && outcome != TH_OUTCOME_DONE;
  }
  std::ranges::sort(times);
  run.steps = step.update;
  run.step_milliseconds = times[times.size() / 2];
  return run;
}

void compare_gradients(const Weights& exact, const Weights& reduced, Trial& trial) {
  double size = 0;
  double error = 0;
  double count = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    for (size_t j = 0; j < exact[i].size(); ++j, ++count) {
      size += std::pow(exact[i][j], 2);
      error += std::pow(double{reduced[i][j]} - exact[i][j], 2);
    }
  }
  trial.gradient_error = std::sqrt(error / size);
  // Smaller ones are fp32's own rounding of sums that cancel.
  const double sizeable = 1e-4 * std::sqrt(size / count);
  for (size_t i = 0; i < exact.size(); ++i) {
    for (size_t j = 0; j < exact[i].size(); ++j) {
      if (std::abs(exact[i][j]) > sizeable && reduced[i][j] == 0) trial.underflow += 1 / count;
    }
  }
}

}  // namespace

Trial run_trial(const Setup& setup, int64_t samples, const sdk::PrecisionPolicy& reduced,
                int32_t effort) {
  sdk::CompileOptions options = with_samples({}, samples);
  options.usual_groups = setup.requested_options().usual_groups;
  Trial trial;
  Weights exact_gradients;
  Weights reduced_gradients;
  trial.fp32 = run_steps(setup, options, exact_gradients);
  options.precision = reduced;
  options.effort = effort;
  trial.reduced = run_steps(setup, options, reduced_gradients);
  compare_gradients(exact_gradients, reduced_gradients, trial);
  return trial;
}

}  // namespace trainhost
