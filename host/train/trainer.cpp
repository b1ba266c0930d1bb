#include "train/trainer.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "failure.hpp"
#include "train/interrupt.hpp"

namespace trainhost {
namespace {

// How far a device may run ahead of the host's check of its losses.
constexpr int kQueuedResults = 8;

}  // namespace

Trainer::Trainer(const Config& config, const Dataset& dataset, const HeldOut& held_out,
                 const Device& device, Executable& executable, std::vector<PlannedBatch> batches,
                 int64_t max_samples)
    : config_(config),
      dataset_(dataset),
      held_out_(held_out),
      device_(device),
      executable_(executable),
      batches_(std::move(batches)),
      schedule_(config, std::ranges::count_if(batches_, &PlannedBatch::ends_update)),
      buffer_(dataset, max_samples) {}

Ending Trainer::train(Monitor& monitor, const std::function<void(const EpochRecord&)>& on_epoch) {
  if (config_.training_epochs == 0) adopt(0, {});
  Progress progress(config_.training_epochs, monitor.metric());
  while (state_.epochs < config_.training_epochs) {
    if (monitor.should_stop()) return Ending::early_stopped;
    std::optional<EpochRecord> record = train_epoch(progress);
    if (!record) return Ending::interrupted;
    record->validation = validate();
    schedule_.observe(state_.epochs, monitor.loss_of(*record));

    const bool is_best = monitor.observe(*record);
    if (is_best) {
      executable_.read_weights(state_.best_weights);
      state_.best = record;
    }
    ++state_.epochs;
    state_.train_seconds += record->train_seconds;
    progress.finish_epoch(*record, is_best);
    on_epoch(*record);
  }
  return Ending::completed;
}

std::optional<EpochRecord> Trainer::train_epoch(Progress& progress) {
  const Device::Range range(device_, "train");
  const auto start = std::chrono::steady_clock::now();
  const std::vector<Window> order = epoch_order(dataset_.training, config_, state_.epochs);
  const double rate = schedule_.rate(state_.epochs, 0);
  std::array groups{ThGroup{sizeof(ThGroup), 0, rate, config_.weight_decay, 0}};
  auto step = sdk::blank_record<ThStep>();
  step.clip_norm = config_.grad_clip_norm;
  step.clip_value = config_.grad_clip_value;
  step.groups = sdk::array_of(groups);

  Tally tally;
  epoch_start_ = updates_;
  for (const PlannedBatch& planned : batches_) {
    if (pending_interrupt() != 0) break;
    const BatchView batch = buffer_.gather(std::span(order).subspan(planned.first, planned.samples),
                                           planned.first_place);
    groups[0].learning_rate = schedule_.rate(state_.epochs, updates_ - epoch_start_);
    step.update = updates_;
    step.accumulate = planned.first_place > 0 ? 1 : 0;
    step.loss_factor = 1 / static_cast<double>(planned.update_samples);
    if (planned.ends_update()) {
      executable_.train_step(batch, step);
      ++updates_;
    } else {
      executable_.forward_backward(batch, step);
    }
    collect_results(kQueuedResults, tally);
    const auto done = static_cast<double>(planned.first + planned.samples);
    progress.advance(state_.epochs + 1, done / static_cast<double>(order.size()),
                     tally.mean_loss());
  }
  collect_results(0, tally);
  device_.synchronize();
  state_.steps += updates_ - epoch_start_ - tally.skipped;
  if (pending_interrupt() != 0 && tally.samples < std::ssize(order)) return std::nullopt;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return EpochRecord{state_.epochs + 1,   state_.steps,    rate,         tally.mean_loss(),
                     tally.gradient_norm, elapsed.count(), std::nullopt, tally.skipped};
}

void Trainer::collect_results(int may_stay_queued, Tally& tally) {
  while (const std::optional<ThResult> result =
             executable_.next_result(executable_.queued_results() > may_stay_queued)) {
    const bool bad_loss =
        result->outcome == TH_OUTCOME_NONFINITE_LOSS || !std::isfinite(result->loss_sum);
    if (bad_loss || result->outcome == TH_OUTCOME_NONFINITE_GRADIENT) {
      state_.steps += result->update - epoch_start_ - tally.skipped;
      diverge(bad_loss ? "loss" : "gradient", result->update);
    }
    tally.loss_sum += result->loss_sum / static_cast<double>(config_.ensemble_size);
    tally.samples += result->samples;
    if (result->outcome == TH_OUTCOME_SKIPPED) {
      ++tally.skipped;
      ++state_.skipped_steps;
    } else {
      tally.gradient_norm = result->gradient_norm;
    }
  }
}

std::unique_ptr<Scorer> Trainer::score(std::span<const Window> windows) {
  std::unique_ptr<Scorer> scorer = make_scorer(config_, dataset_, state_.calibration);
  evaluate(executable_, buffer_, windows, *scorer);
  return scorer;
}

std::optional<Scores> Trainer::validate() {
  if (held_out_.validation.empty()) return std::nullopt;
  const Device::Range range(device_, "validate");
  Scores scores = score(held_out_.validation)->scores();
  if (!std::isfinite(scores["loss"]) && updates_ > 0) diverge("validation loss", updates_ - 1);
  return scores;
}

void Trainer::adopt(int64_t epoch, Calibration calibration) {
  executable_.read_weights(state_.best_weights);
  state_.best = EpochRecord{.epoch = epoch, .validation = validate()};
  state_.calibration = std::move(calibration);
}

void Trainer::calibrate() {
  if (!needs_calibration(config_) || !state_.calibration.empty()) return;
  const Device::Range range(device_, "calibrate");
  executable_.write_weights(state_.best_weights);
  const std::unique_ptr<Scorer> scorer = score(held_out_.calibration);
  if (!std::isfinite(scorer->scores()["loss"])) {
    fail(ExitCode::diverged,
         "the best weights give NaN or infinite outputs; try a lower training.learning_rate, or "
         "dataset.normalize");
  }
  state_.calibration = scorer->calibrate();
}

Scores Trainer::test() {
  const Device::Range range(device_, "test");
  executable_.write_weights(state_.best_weights);
  return score(dataset_.test)->scores();
}

void Trainer::diverge(const char* what, int64_t update) const {
  fail(ExitCode::diverged,
       "the {} became NaN or infinite at epoch {}, step {} of {}; try a lower "
       "training.learning_rate (now {:g}) or training.batch_size (now {}){}",
       what, state_.epochs + 1, update - epoch_start_ + 1,
       std::ranges::count_if(batches_, &PlannedBatch::ends_update), config_.learning_rate,
       batches_.front().samples,
       update == 0 ? ", or scale the data down: this was the first step" : "");
}

}  // namespace trainhost
