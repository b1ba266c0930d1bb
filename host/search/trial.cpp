#include "search/trial.hpp"

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "base/failure.hpp"
#include "train/quiet_training.hpp"

namespace trainhost {
namespace {

// An estimate with so much to spare needs no compiler.
bool is_far_within(const Brief& brief, Demand demand) {
  demand.flash += 8192 + (demand.flash / 8);
  demand.ram += 1024;
  return brief.fits(demand);
}

}  // namespace

Json run_trial(const Workbench& bench, const Brief& brief, View& view, const Candidate& candidate,
               int64_t fold) {
  constexpr size_t kTimedSamples = 96;
  Clock::time_point mark = Clock::now();
  const auto lap = [&] { return seconds_since(std::exchange(mark, Clock::now())); };
  TrialTimes times;
  PreparedMember member(view.ground, candidate.keys, fold);
  if (bench.sharers > 1) member.config.num_threads = 1;
  times.preparing = lap();
  Json report;
  const bool deploys = brief.is_for_chip() && !candidate.idea.teaches;
  if (const Target target = brief.target.value_or(Target());
      deploys && fold == 0 && !target.compiler.empty() && !is_far_within(brief, candidate.demand)) {
    const Demand demand = measure_demand(member, view, target);
    report["demand"] = nlohmann::json(demand);
    if (!brief.fits(demand)) return report;
    times.measuring = lap();
  }
  TrainedMember trained = train_member(bench, view.ground, member, fold, view.members);
  report["weights"] = packed_weights(trained.weights);
  times.training = lap();

  Network network{member.model.program, std::move(trained.weights)};
  if (deploys && member.config.quantization != 0)
    network = quantize_quietly(bench, member.config, member.dataset, network);
  std::vector<Window> windows = view.ground.folds.held_windows(fold);
  const size_t held = windows.size();
  if (fold == kWhole) windows.resize(std::min(held, kTimedSamples));
  lap();
  outputs_of(bench, network, *view.dataset, std::span(windows).first(1));
  const double compiling = lap();
  std::vector<float> outputs = outputs_of(bench, network, *view.dataset, windows);
  const double scoring = lap();
  times.preparing += compiling;
  times.a_sample = std::max(scoring - compiling, scoring / 4) /
                   static_cast<double>(std::max<size_t>(windows.size(), 32) - 16);
  report["times"] = nlohmann::json(times);
  if (fold == kWhole && !candidate.is_one_fit) return report;
  if (fold == kWhole) outputs = std::move(trained.held_out);
  // Class weights shift the logits on purpose, and are no error of the model's.
  const std::vector<double>& weights = member.config.weight_of_class;
  for (size_t i = 0; !weights.empty() && i < outputs.size(); ++i)
    outputs[i] -= static_cast<float>(std::log(weights[i % weights.size()]));
  const std::vector<float> answers = answers_of(*view.dataset, outputs, held);
  if (!std::ranges::all_of(answers, [](float number) { return std::isfinite(number); }))
    fail(ExitCode::diverged, "its answers are NaN or infinite");
  report["answers"] = packed_floats(answers);
  return report;
}

}  // namespace trainhost
