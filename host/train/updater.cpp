#include "train/updater.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/failure.hpp"

namespace trainhost {
namespace {

// How far a device may run ahead of the host's check of its losses. One that launches many steps at
// a time needs room for two launches.
constexpr int kQueuedResults = 32;

size_t first_batch_of(const std::vector<PlannedBatch>& batches, int64_t update) {
  size_t batch = 0;
  while (update > 0) update -= batches.at(batch++).ends_update() ? 1 : 0;
  return batch;
}

double squared_norm(const std::vector<float>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double sum, double value) { return sum + (value * value); });
}

}  // namespace

Updater::Updater(const TrainingSettings& config, const Dataset& dataset, const Replica& replica,
                 std::vector<PlannedBatch> batches, TrainingState& state, Timeline& timeline,
                 std::optional<int64_t> statistics_epochs)
    : config_(config),
      dataset_(dataset),
      replica_(replica),
      statistics_epochs_(statistics_epochs),
      state_(state),
      timeline_(timeline),
      batches_(std::move(batches)),
      updates_in_epoch_(std::ranges::count_if(batches_, &PlannedBatch::ends_update)),
      batch_(first_batch_of(batches_, state.epoch_updates)),
      schedule_(config_, updates_in_epoch_),
      reduce_(replica),
      groups_(step_groups(replica.model.groups, 0, config_.weight_decay)),
      times_waits_(config_.track_performance_metrics || timeline.is_profiling()) {
  step_.clip_norm = config_.grad_clip_norm;
  step_.clip_value = config_.grad_clip_value;
  step_.groups = sdk::array_of(groups_);
}

bool Updater::update(Clock::time_point& now, Clock::time_point deadline) {
  if (!feed_)
    feed_ = std::make_unique<Feed>(config_, dataset_, replica_, batches_, state_.epochs, batch_);
  step_.update = state_.global_step;
  bool pauses = false;
  if (config_.is_lbfgs()) {
    search_line();
    now = Clock::now();
    pauses = replica_.ranks.any(now >= deadline);
  } else if (replica_.ranks.are_several()) {
    pauses = descend_together(now, deadline);
  } else {
    descend(now);
    pauses = now >= deadline;
  }
  if (state_.epoch_updates++ == 0) state_.epoch_rate = rate_;
  ++state_.global_step;
  return pauses || replica_.ranks.interrupt() != 0;
}

int64_t Updater::next_batch(const PlannedBatch& planned, Clock::time_point& now) {
  const int64_t samples = feed_->advance();
  if (times_waits_) {
    const Clock::time_point start = std::exchange(now, Clock::now());
    work_.wait_seconds += seconds_between(start, now);
    timeline_.add_wait(start, now);
  }
  work_.batches += samples > 0 ? 1 : 0;
  work_.samples += samples;
  step_.accumulate = planned.first_place > 0 ? 1 : 0;
  step_.loss_factor = 1 / static_cast<double>(planned.update_samples);
  return samples;
}

void Updater::set_rates() {
  rate_ = schedule_.rate(state_.epochs, state_.epoch_updates, state_.schedule);
  for (size_t i = 0; i < groups_.size(); ++i) {
    groups_[i].learning_rate = rate_ * replica_.model.groups[i].rate_scale;
    if (statistics_epochs_ && state_.epochs >= *statistics_epochs_)
      groups_[i].frozen_statistics = 1;
  }
}

void Updater::descend(Clock::time_point& now) {
  set_rates();
  for (bool is_done = false; !is_done; batch_ = (batch_ + 1) % batches_.size()) {
    next_batch(batches_[batch_], now);
    is_done = batches_[batch_].ends_update();
    feed_->train(step_, is_done);
    collect_results(kQueuedResults);
    const Clock::time_point start = std::exchange(now, Clock::now());
    timeline_.add_step(start, now);
  }
}

int64_t Updater::queue_gradients(Clock::time_point& now, double& loss_sum) {
  Executable& executable = replica_.executable;
  int64_t own_samples = 0;
  for (bool is_done = false; !is_done; batch_ = (batch_ + 1) % batches_.size()) {
    const int64_t samples = next_batch(batches_[batch_], now);
    is_done = batches_[batch_].ends_update();
    if (samples == 0) continue;
    step_.accumulate = own_samples > 0 ? 1 : 0;
    own_samples += samples;
    feed_->train(step_, false);
    while (const auto result = executable.next_result(executable.queued_results() > kQueuedResults))
      loss_sum += result->loss_sum;
    const Clock::time_point start = std::exchange(now, Clock::now());
    timeline_.add_step(start, now);
  }
  return own_samples;
}

// Every rank has the same loss and the same gradients, so they skip and diverge together. The loss
// is added up after the update, to spare a wait: if it is not finite, the weights are never used.
bool Updater::descend_together(Clock::time_point& now, Clock::time_point deadline) {
  set_rates();
  const int64_t samples = batches_[batch_].update_samples;
  double loss_sum = 0;
  const int64_t own_samples = queue_gradients(now, loss_sum);
  ThResult updated{};
  reduce_.and_update(own_samples, samples, step_, [&](const ThResult& result) {
    loss_sum += result.loss_sum;
    updated = result;
  });
  now = Clock::now();
  const Ranks::StepStatus status =
      replica_.ranks.all_reduce(Ranks::StepStatus{loss_sum, now >= deadline});
  count({sizeof(ThResult), TH_OUTCOME_DONE, step_.update, samples, status.loss_sum, 0});
  count(updated);
  return status.pauses;
}

Evaluation Updater::evaluate() {
  Clock::time_point now = Clock::now();
  const int64_t samples = batches_[batch_].update_samples;
  double loss_sum = 0;
  const int64_t own_samples = queue_gradients(now, loss_sum);
  while (const auto result = replica_.executable.next_result(true)) loss_sum += result->loss_sum;
  Evaluation evaluation;
  evaluation.value = replica_.ranks.all_reduce(Ranks::StepStatus{loss_sum}).loss_sum;
  reduce_(own_samples, samples);
  evaluation.value *= step_.loss_factor;
  std::vector<float> part;
  for (const sdk::Variable& variable : replica_.model.program.variables) {
    if (!replica_.model.learns(variable)) continue;
    replica_.executable.read_state("gradient/" + variable.name, variable.shape, part);
    evaluation.gradient.insert(evaluation.gradient.end(), part.begin(), part.end());
  }
  return evaluation;
}

void Updater::search_line() {
  const std::vector<sdk::Variable>& variables = replica_.model.program.variables;
  Weights weights;  // their running statistics stay those from before the search
  replica_.executable.read_weights(weights);
  std::vector<float> point;
  for (size_t i = 0; i < variables.size(); ++i) {
    if (replica_.model.learns(variables[i]))
      point.insert(point.end(), weights[i].begin(), weights[i].end());
  }
  const auto move_to = [&](const std::vector<float>& place) {
    auto next = place.begin();
    for (size_t i = 0; i < variables.size(); ++i) {
      if (replica_.model.learns(variables[i]))
        next = std::ranges::copy_n(next, std::ssize(weights[i]), weights[i].begin()).in;
    }
    replica_.executable.write_weights(weights);
  };
  const double decay = config_.weight_decay;
  const auto objective = [&](const std::vector<float>& place) {
    move_to(place);
    Evaluation evaluation = evaluate();
    evaluation.value += decay * squared_norm(place) / 2;
    for (size_t i = 0; i < place.size(); ++i)
      evaluation.gradient[i] += static_cast<float>(decay * place[i]);
    return evaluation;
  };
  rate_ = lbfgs_iterate(objective, config_.lbfgs_history, point, state_.lbfgs);
  has_converged_ = rate_ == 0;
  if (has_converged_) move_to(point);

  const Evaluation& reached = state_.lbfgs.current;
  const int64_t samples = batches_.front().update_samples;
  const double norm = std::sqrt(squared_norm(reached.gradient));
  count({sizeof(ThResult), std::isfinite(norm) ? TH_OUTCOME_DONE : TH_OUTCOME_NONFINITE_GRADIENT,
         step_.update, samples,
         (reached.value - (decay * squared_norm(point) / 2)) * static_cast<double>(samples), norm});
}

Work Updater::finish() {
  collect_results(0);
  replica_.device.synchronize();
  state_.steps = state_.global_step - state_.run.skipped_steps;
  return std::exchange(work_, {});
}

void Updater::collect_results(int may_stay_queued) {
  while (const auto result = replica_.executable.next_result(replica_.executable.queued_results() >
                                                             may_stay_queued))
    count(*result);
}

void Updater::count(const ThResult& result) {
  const bool bad_loss =
      result.outcome == TH_OUTCOME_NONFINITE_LOSS || !std::isfinite(result.loss_sum);
  if (bad_loss || result.outcome == TH_OUTCOME_NONFINITE_GRADIENT) {
    state_.steps = result.update - state_.run.skipped_steps;
    diverge(bad_loss ? "loss" : "gradient", result.update);
  }
  const bool is_skipped = result.outcome == TH_OUTCOME_SKIPPED;
  for (Tally* tally : {&state_.run, &state_.epoch, &state_.since_step_record}) {
    tally->loss_sum += result.loss_sum / static_cast<double>(config_.ensemble_size);
    tally->samples += result.samples;
    tally->skipped_steps += is_skipped ? 1 : 0;
  }
  gradient_norm_ = is_skipped ? std::nan("") : result.gradient_norm;
}

void Updater::diverge(const std::string& what, int64_t update) const {
  constexpr float kLarge = 100;
  const Dataset& dataset = dataset_;
  float targets = 0;
  for (const float target : dataset.targets) targets = std::max(targets, std::abs(target));
  const float inputs = dataset.normalize == "per_sample" ? 0 : dataset.largest_magnitude();
  std::string cause;
  if (std::max(inputs, targets) > kLarge) {
    cause = fmt::format("the {} reach {:.3g}, so {}, or ", inputs > targets ? "inputs" : "targets",
                        std::max(inputs, targets),
                        dataset.input_scaling.scale.empty() ? "set dataset.normalize: zscore"
                                                            : "check the data for outliers");
  }
  fail(ExitCode::diverged,
       "the {} became NaN or infinite at epoch {}, step {} of {}; {}try a lower "
       "training.learning_rate (now {:g}) or training.batch_size (now {})",
       what, state_.epochs + 1, (update % updates_in_epoch_) + 1, updates_in_epoch_, cause,
       config_.learning_rate, batches_.front().samples);
}

}  // namespace trainhost
