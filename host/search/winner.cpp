#include "search/winner.hpp"

#include <algorithm>
#include <cmath>

namespace trainhost {
namespace {

constexpr double kSecondsOfAnyRun = 0.04;
// To save it, in the checkpoint and the exports too.
constexpr double kSecondsForAParameter = 60e-9;
constexpr double kSecondsForANode = 30e-6;
constexpr int64_t kStepsForAQuantizedOne = 6;

double scored_samples(const Dataset& dataset) {
  return static_cast<double>(dataset.test.size() + dataset.validation.size());
}

// The keys of the recipe that the user's config or its presets have, with their values in `keys`
// or else with none.
ConfigValues keys_replacing(const Config& given, ConfigValues keys) {
  for (const auto& [key, place] : given.places) keys.try_emplace(key);
  std::erase_if(keys, [&](const auto& entry) {
    return !given.places.contains(entry.first) || !is_member_key(entry.first) ||
           entry.first == "training.model_name" || entry.first == "training.seed";
  });
  return keys;
}

Winner describe_ensemble(const Standings& standings, const Choice& choice, int64_t cores) {
  const View& view = standings.views[choice.view];
  Winner winner{keys_replacing(view.config, {}), kSecondsOfAnyRun};
  winner.keys["model.members"] = members_yaml(standings.members_of(choice));
  winner.keys["training.training_epochs"] = "0";
  winner.keys["training.batch_size"] = "32";
  for (const auto& [index, weight] : choice.weights) {
    const Candidate& own = standings.candidates[index];
    const auto networks =
        static_cast<double>(own.done.contains(kWhole) ? 1 : view.ground.folds.count);
    winner.seconds +=
        (3 * own.times.preparing) +
        (networks * ((own.times.a_sample * scored_samples(*view.dataset) / std::sqrt(cores)) +
                     (kSecondsForAParameter * static_cast<double>(own.parameters)) +
                     (kSecondsForANode * static_cast<double>(own.nodes))));
  }
  return winner;
}

}  // namespace

Winner describe_winner(const Standings& standings, const Tailor& tailor, const Choice& choice,
                       double seconds, const Device& device, int64_t cores) {
  const View& view = standings.views[choice.view];
  const Candidate& best = standings.candidates[choice.weights.front().first];
  Winner winner;
  if (const std::optional<Target>& target = standings.brief.target) {
    const Candidate whole = tailor.cut_winner(best, view, seconds);
    const PreparedMember member(view.ground, whole.keys, kWhole);
    const int64_t epochs = member.config.training_epochs;
    winner.keys = keys_replacing(view.config, config_values(member.config.resolved, ""));
    for (const auto& [key, value] : whole.keys) winner.keys[key] = value;
    winner.keys["train_logging.log_every_epochs"] = std::to_string(1 + (epochs / 10));
    const bool tunes = epochs >= kStepsForAQuantizedOne / 2;
    const ConfigValues rounding{
        {"training.auto_quantization", "false"},
        {"training.quantization_method", tunes ? "QAT" : "PTQ"},
        {"training.quantization_epochs",
         std::to_string(tunes ? 1 + ((epochs - 1) / kStepsForAQuantizedOne) : 0)}};
    for (const auto& [key, value] : rounding) {
      if (standings.brief.draft.find(key) == nullptr) winner.keys[key] = value;
    }
    const double growth = best.is_ridge ? 1.5
                                        : static_cast<double>(whole.steps) /
                                              static_cast<double>(std::max<int64_t>(best.steps, 1));
    // The run measures the float code, the quantized code, and that again once it is trained.
    const double measuring = target->compiler.empty() ? 0.05 : std::max(best.times.measuring, 0.4);
    winner.seconds =
        kSecondsOfAnyRun + (3 * measuring) +
        (best.times.training * growth * (tunes ? 1.25 : 1) / tailor.speedup_on(device, member)) +
        (2 * best.times.a_sample * scored_samples(*view.dataset));
  } else {
    winner = describe_ensemble(standings, choice, cores);
  }
  winner.keys.insert(view.keys.begin(), view.keys.end());
  return winner;
}

}  // namespace trainhost
