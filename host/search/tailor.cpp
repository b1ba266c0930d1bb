#include "search/tailor.hpp"

#include <algorithm>
#include <cmath>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "data/choices.hpp"
#include "model/layer_costs.hpp"
#include "train/ridge/head.hpp"

namespace trainhost {
namespace {

constexpr std::array kWidths{4.0, 3.0, 2.0, 1.5, 1.0, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125, 0.0625};
// One candidate's folds may take so much of the search's time, on one core.
constexpr double kShareOfPace = 0.25;
constexpr double kMostQuickSeconds = 1;
constexpr double kLeastSteps = 100;
constexpr double kUsualLessons = 3000;  // updates of a student
constexpr int64_t kValidations = 16;

int64_t export_nodes(const sdk::Program& program) {
  int64_t nodes = 0;
  for (const sdk::Node& node : program.nodes)
    nodes += is_kernel_bank(node) ? std::ssize(node.integers("dilations")) *
                                        (node.text("pooling") == "share" ? 12 : 60)
                                  : 3;
  return nodes;
}

double step_seconds(const Device& device, const PreparedMember& member) {
  constexpr double kUsualFlops = 4e10;
  constexpr double kSecondsAroundAStep = 3e-6;
  const int64_t batch = member.config.batch_size.value_or(64);
  const std::optional<sdk::TimeEstimate> own =
      device.estimate_time(member.model.program, plain_options(device, batch));
  return kSecondsAroundAStep +
         (own ? own->step_seconds
              : training_flops(member.model) * static_cast<double>(batch) / kUsualFlops);
}

}  // namespace

bool ships_folds(const Brief& brief, const Folds& folds) {
  return folds.kind == Folds::Kind::validation ||
         (!brief.is_for_chip() && folds.kind != Folds::Kind::time);
}

double Tailor::narrower(double width) {
  const auto* next = std::ranges::find_if(kWidths, [&](double each) { return each < width; });
  return next == kWidths.end() ? 0 : *next;
}

ConfigValues Tailor::keys_of(const Idea& idea, const View& view) const {
  ConfigValues keys = idea.keys;
  if (idea.width != 1) keys["model.width"] = fmt::format("{:g}", idea.width);
  const Folds& folds = view.ground.folds;
  const bool can_judge = std::ssize(folds.held) / folds.count >= kEnoughToJudge;
  if (ships_folds(brief_, folds) && can_judge) {
    keys.insert({{"training.keep_weights", "best"}, {"training.monitor", "loss"}});
  } else {
    keys["training.keep_weights"] = "last";
  }
  return keys;
}

Demand Tailor::estimate_demand(const PreparedMember& member, const View& view) const {
  Target target = brief_.target.value_or(Target());
  target.compiler.clear();
  return measure_demand(member, view, target);
}

double Tailor::speedup_on(const Device& other, const PreparedMember& member) const {
  return step_seconds(device_, member) / step_seconds(other, member);
}

bool Tailor::fit_samples(const PreparedMember& member, const View& view, double seconds,
                         Candidate& candidate) const {
  constexpr double kSamplesOfFullWidth = 1500;
  constexpr int64_t kLeastSamples = 32;
  const auto& [config, dataset, model] = member;
  const int64_t all =
      head_samples(config, model.program,
                   std::ssize(candidate.is_one_fit ? view.dataset->training : dataset.training));
  const auto cost_of = [&](int64_t samples) {
    return head_seconds(config, model.program, samples, view.ground.folds);
  };
  int64_t samples = all;
  while (samples > kLeastSamples && cost_of(samples) > seconds) samples = samples * 7 / 8;
  if (samples < all) candidate.keys["training.ridge_samples"] = std::to_string(samples);
  candidate.cost = cost_of(samples);
  // Fewer features of more samples do better than the other way round.
  const bool can_narrow =
      candidate.idea.width > 0.125 && std::ranges::any_of(model.program.nodes, is_kernel_bank);
  if (can_narrow && samples < all &&
      static_cast<double>(samples) < kSamplesOfFullWidth / candidate.idea.width)
    return false;
  return candidate.idea.is_quick ||
         (candidate.cost <= seconds && samples >= std::min<int64_t>(all, 4 * kLeastSamples));
}

bool Tailor::fit_steps(const PreparedMember& member, const View& view, double seconds,
                       Candidate& candidate) const {
  const Config& config = member.config;
  const Idea& idea = candidate.idea;
  ConfigValues& keys = candidate.keys;
  const int64_t batch = std::max<int64_t>(config.batch_size.value_or(64), 2);
  const int64_t in_epoch = (std::ssize(member.dataset.training) + batch - 1) / batch;
  const double wanted =
      idea.effort *
      (config.teacher ? kUsualLessons : static_cast<double>(config.total_updates(in_epoch)));
  const double step = step_seconds(device_, member);
  const double steps = std::min(wanted, std::max(seconds / step, idea.is_quick ? kLeastSteps : 1));
  candidate.steps = std::llround(std::ceil(steps));
  candidate.cost = steps * step;
  if (idea.rate != 1)
    keys.emplace("training.learning_rate", fmt::format("{:.2g}", idea.rate * config.learning_rate));
  keys.emplace("training.lr_scheduler", config.lr_scheduler);
  keys.emplace("training.optimizer", config.optimizer);
  if (config.teacher) {
    keys["training.distillation_steps"] = std::to_string(candidate.steps);
  } else {
    // A config that gives its length is given no regularisers, so they are written out.
    for (const char* key :
         {"training.perturbation", "training.label_smoothing", "training.lambda_reg"}) {
      if (config.choices.contains(key) && config.choices.at(key) != "0")
        keys.emplace(key, config.choices.at(key));
    }
    const int64_t epochs = (candidate.steps + in_epoch - 1) / in_epoch;
    keys["training.training_epochs"] = std::to_string(epochs);
    if (epochs < 8 && steps < wanted) keys["training.max_steps"] = std::to_string(candidate.steps);
    const bool validates = config.keep_weights == "best" && !view.ground.folds.held.empty();
    keys["training.validate_every_epochs"] =
        std::to_string(validates ? 1 + (epochs / kValidations) : std::max<int64_t>(epochs, 1));
  }
  return idea.is_quick || steps >= std::min(wanted, std::max(kLeastSteps, wanted / 30));
}

std::optional<Candidate> Tailor::cut(const Idea& idea, const View& view) const try {
  const Folds& folds = view.ground.folds;
  double seconds = kShareOfPace * pace_ * idea.share;
  if (idea.is_quick) seconds = std::min(seconds / 2, kMostQuickSeconds);
  int64_t parameters = 0;
  Candidate candidate;
  for (candidate.idea = idea; candidate.idea.width > 0;
       candidate.idea.width = narrower(candidate.idea.width)) {
    candidate.keys = keys_of(candidate.idea, view);
    std::optional<PreparedMember> member(std::in_place, view.ground, candidate.keys, 0);
    candidate.is_ridge = member->config.is_ridge();
    if (candidate.is_ridge) candidate.keys.erase("training.monitor");
    // Without random kernels, neither changes it, and its variations are then seen to be the same.
    if (candidate.is_ridge && std::ranges::none_of(member->model.program.nodes, is_kernel_bank)) {
      candidate.keys.erase("training.seed");
      candidate.keys.erase("model.width");
    }
    if (const std::string key = "training.class_weights"; brief_.fixed.contains(key))
      candidate.keys[key] = brief_.fixed.at(key);
    if (!candidate.is_ridge && !brief_.fixed.empty()) {
      for (const auto& [key, value] : brief_.fixed) candidate.keys[key] = value;
      member.emplace(view.ground, candidate.keys, 0);
    }
    candidate.parameters = member->model.program.parameter_count();
    candidate.nodes = export_nodes(member->model.program);
    if (std::exchange(parameters, candidate.parameters) == candidate.parameters) continue;
    if (brief_.is_for_chip() && !idea.teaches) {
      candidate.demand = estimate_demand(*member, view);
      if (!brief_.fits(candidate.demand)) continue;
    }
    candidate.is_one_fit =
        candidate.is_ridge && !brief_.is_for_chip() && member->config.kernel_draws == 1;
    if (candidate.is_one_fit) candidate.keys.erase("training.keep_weights");
    const int64_t trials =
        folds.count + (folds.kind == Folds::Kind::time && !brief_.is_for_chip() ? 1 : 0);
    const double own = candidate.is_one_fit ? seconds : seconds / static_cast<double>(trials);
    if (candidate.is_ridge ? fit_samples(*member, view, own, candidate)
                           : fit_steps(*member, view, own, candidate))
      return candidate;
    if (!candidate.is_ridge) break;
  }
  return std::nullopt;
} catch (const Failure& failure) {
  logger().debug("{} is left out: {}", describe_member(idea.keys), failure.what());
  if (failure.code() != ExitCode::bad_input) throw;
  return std::nullopt;
}

Candidate Tailor::cut_winner(const Candidate& winner, const View& view, double seconds) const {
  // With a validation split, its one trial has had all the data.
  if (winner.is_ridge || view.ground.folds.kind == Folds::Kind::validation) return winner;
  Candidate whole = winner;
  whole.keys = keys_of(winner.idea, view);
  for (const auto& [key, value] : brief_.fixed) whole.keys[key] = value;
  fit_steps({view.ground, whole.keys, kWhole}, view, std::max(seconds, winner.cost), whole);
  return whole;
}

std::optional<Candidate> Tailor::narrowest(const Idea& idea, const View& view) const try {
  Candidate candidate;
  candidate.idea = idea;
  candidate.idea.width = kWidths.back();
  candidate.keys = keys_of(candidate.idea, view);
  candidate.demand = estimate_demand({view.ground, candidate.keys, 0}, view);
  return candidate;
} catch (const Failure& failure) {
  if (failure.code() != ExitCode::bad_input) throw;
  return std::nullopt;
}

}  // namespace trainhost
