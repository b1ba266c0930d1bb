#include "train/trainer.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

std::string average_of(const sdk::Variable& variable) {
  return "optimizer/ema/" + variable.name;
}

// For its lifetime, the executable has the averaged parameters and its own running statistics.
class AveragedWeights {
 public:
  AveragedWeights(const Model& model, bool averages, Executable& executable)
      : executable_(executable) {
    if (!averages) return;
    executable.read_weights(trained_);
    std::vector<float> average;
    for (const sdk::Variable& variable : model.program.variables) {
      if (!model.learns(variable)) continue;
      executable.read_state(average_of(variable), variable.shape, average);
      executable.write_state(variable.name, variable.shape, average);
    }
  }

  // Restores the trained weights. That is no destructor's work, since it may fail. After a failure
  // the run is over anyway.
  void end() {
    if (!trained_.empty()) executable_.write_weights(trained_);
  }

 private:
  Executable& executable_;
  Weights trained_;
};

bool is_multiple(int64_t count, int64_t period) {
  return period > 0 && count % period == 0;
}

}  // namespace

void start_from(const Weights& weights, const Model& model, bool averages, Executable& executable) {
  executable.write_weights(weights);
  for (size_t i = 0; averages && i < weights.size(); ++i) {
    const sdk::Variable& variable = model.program.variables[i];
    if (variable.is_parameter)
      executable.write_state(average_of(variable), variable.shape, weights[i]);
  }
}

Trainer::Trainer(const TrainingSettings& config, const Dataset& dataset,
                 const Validation& validation, const Replica& replica,
                 const std::vector<PlannedBatch>& batches, TrainingState& state, Timeline& timeline,
                 std::optional<StageRules> rules)
    : config_(config),
      dataset_(dataset),
      validation_(validation),
      replica_(replica),
      rules_(std::move(rules)),
      state_(state),
      timeline_(timeline),
      updater_(config, dataset, replica, batches, state, timeline,
               rules_ ? std::optional(rules_->statistics_epochs) : std::nullopt),
      buffer_(dataset, largest_share(batches, replica.model.program, replica.ranks)),
      statistics_(config, dataset, replica.model,
                  largest_share(batches.front().samples, replica.model.program, replica.ranks)) {}

void Trainer::fit(std::span<Observer* const> observers) {
  observers_ = observers;
  const auto goes_on = [&] {
    return state_.status == Status::running && replica_.ranks.interrupt() == 0;
  };
  if (goes_on() && config_.training_epochs == 0 && state_.global_step == 0) adopt(0, {});
  while (goes_on()) {
    run_updates();
    for (const Record& record : make_records()) {
      const Timeline::Phase phase(timeline_, "record");
      for (Observer* observer : observers)
        observer->on_record(record, state_.status != Status::running);
    }
    for (Observer* observer : observers) {
      if (goes_on()) observer->on_pause(*this);
    }
  }
  observers_ = {};
}

int64_t Trainer::updates_until_due() const {
  int64_t count = updater_.updates_in_epoch() - state_.epoch_updates;
  for (const int64_t period :
       {config_.validate_every_steps, config_.log_every_steps, config_.max_steps}) {
    if (period > 0) count = std::min(count, period - (state_.global_step % period));
  }
  return warm_up_left_ > 0 ? std::min(count, warm_up_left_) : count;
}

void Trainer::run_updates() {
  Clock::time_point deadline = config_.max_time > 0
                                   ? seconds_from_now(config_.max_time - state_.seconds())
                                   : Clock::time_point::max();
  for (const Observer* observer : observers_) deadline = std::min(deadline, observer->next_pause());
  const Timeline::Phase phase(timeline_, "train");
  const Device::Range range(replica_.device, "train");
  const bool is_warm = warm_up_left_ <= 0;
  Clock::time_point now = Clock::now();
  for (int64_t left = updates_until_due(); left > 0; --left) {
    const bool pauses = updater_.update(now, deadline);
    --warm_up_left_;
    for (Observer* observer : observers_) observer->on_update(state_, now);
    if (pauses) break;
  }
  const Work work = updater_.finish();
  const double seconds = phase.seconds();
  // With one time between them, the ranks decide alike on rules and limits of time.
  std::array all{static_cast<double>(work.batches), static_cast<double>(work.samples), seconds};
  replica_.ranks.all_reduce(all);
  const double mean_seconds = all[2] / static_cast<double>(replica_.ranks.rank().count);
  for (Tally* tally : {&state_.run, &state_.epoch, &state_.since_step_record}) {
    tally->seconds += mean_seconds;
    if (!is_warm) continue;
    tally->work.batches += work.batches;
    tally->work.samples += work.samples;
    tally->work.seconds += seconds;
    tally->work.wait_seconds += work.wait_seconds;
    tally->work.all_batches += std::llround(all[0]);
    tally->work.all_samples += std::llround(all[1]);
    tally->work.mean_seconds += mean_seconds;
  }
}

Record Trainer::make_record(Record::Kind kind, double rate, const Tally& tally) const {
  return {kind, state_.epochs + 1, state_.global_step, state_.steps, rate, updater_.gradient_norm(),
          tally};
}

std::vector<Record> Trainer::make_records() {
  std::vector<Record> records;
  if (is_multiple(state_.global_step, config_.log_every_steps)) {
    records.push_back(make_record(Record::Kind::step, updater_.rate(),
                                  std::exchange(state_.since_step_record, {})));
  }
  const bool ends_epoch = state_.epoch_updates == updater_.updates_in_epoch();
  const bool is_last = ends_epoch && state_.epochs + 1 >= config_.training_epochs;
  const std::string limit = limit_reached();
  const bool validates =
      is_last || !limit.empty() ||
      (config_.validate_every_steps > 0
           ? is_multiple(state_.global_step, config_.validate_every_steps)
           : ends_epoch && is_multiple(state_.epochs + 1, config_.validate_every_epochs));
  if (!ends_epoch && !validates) return records;

  Record& record = records.emplace_back(
      ends_epoch ? make_record(Record::Kind::epoch, state_.epoch_rate, state_.epoch)
                 : make_record(Record::Kind::validation, updater_.rate(), state_.epoch));
  if (validates) {
    judge(record);
    const std::string wanted = stop_wanted(record);
    if (is_last) {
      end(Status::completed, "");
    } else if (!limit.empty() || !wanted.empty()) {
      end(Status::early_stopped, limit.empty() ? wanted : limit);
    }
  }
  if (ends_epoch) {
    ++state_.epochs;
    state_.epoch_updates = 0;
    state_.epoch = {};
  }
  return records;
}

void Trainer::measure_statistics() {
  const bool are_frozen = rules_ && state_.epochs >= rules_->statistics_epochs;
  if (are_frozen || state_.global_step == 0 || measured_step_ == state_.global_step) return;
  statistics_.measure(replica_.executable, buffer_);
  measured_step_ = state_.global_step;
}

void Trainer::prepare_checkpoint() {
  if (state_.global_step == 0) return;
  // The stage goes on to train with its statistics, so only its validations may move them.
  if (!rules_) measure_statistics();
  require_finite_weights();
}

void Trainer::require_finite_weights() const {
  std::vector<float> values;
  for (const sdk::Variable& variable : replica_.model.program.variables) {
    replica_.executable.read_state(variable.name, variable.shape, values);
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      updater_.diverge("tensor " + variable.name, state_.global_step - 1);
  }
}

void Trainer::judge(Record& record) {
  const Timeline::Phase phase(timeline_, "validate");
  AveragedWeights averaged(replica_.model, config_.ema_decay > 0, replica_.executable);
  if (rules_ || !validation_.held_out.validation.empty()) measure_statistics();
  if (rules_) rules_->before_validation(replica_.executable, state_.epochs);
  std::unique_ptr<Scorer> scorer;
  if (!validation_.held_out.validation.empty()) {
    const Device::Range range(replica_.device, "validate");
    scorer = score(validation_.held_out.validation);
    record.validation = scorer->scores();
    if (!std::isfinite((*record.validation)["loss"]))
      updater_.diverge("validation loss", state_.global_step - 1);
  }
  updater_.schedule().observe(state_.epochs, validation_.monitor.loss_of(record), state_.schedule);
  record.is_best = validation_.monitor.observe(record, state_.monitor);
  if (record.is_best) {
    measure_statistics();
    require_finite_weights();
    replica_.executable.read_weights(state_.best_weights);
    state_.best = record;
    shown_ = std::move(scorer);
  }
  averaged.end();
  if (config_.ema_decay > 0) measured_step_ = -1;
  state_.validation_seconds += replica_.ranks.mean(phase.seconds());
}

std::string Trainer::limit_reached() const {
  if (config_.max_steps > 0 && state_.global_step >= config_.max_steps)
    return fmt::format("max_steps, {}, is reached", config_.max_steps);
  if (config_.max_time > 0 && state_.seconds() >= config_.max_time)
    return fmt::format("max_time, {}, is reached", format_duration(config_.max_time));
  return updater_.has_converged() ? "lbfgs finds no lower loss" : "";
}

std::string Trainer::stop_wanted(const Record& record) {
  for (Observer* observer : observers_) {
    if (std::string reason = observer->reason_to_stop(record); !reason.empty()) return reason;
  }
  if (const auto rule = validation_.stop_rules.find_met(record, state_.seconds())) return *rule;
  if (validation_.monitor.should_stop(state_.monitor))
    return validation_.monitor.metric() + " is no longer improving";
  return "";
}

void Trainer::end(Status status, std::string reason) {
  state_.status = status;
  state_.stop_reason = std::move(reason);
}

std::unique_ptr<Scorer> Trainer::score(std::span<const Window> windows) {
  std::unique_ptr<Scorer> scorer = make_scorer(validation_.scoring, dataset_, state_.calibration);
  evaluate(replica_.executable, buffer_, windows, *scorer, replica_.ranks);
  return scorer;
}

void Trainer::adopt(int64_t epoch, Calibration calibration) {
  const Timeline::Phase phase(timeline_, "validate");
  const Device::Range range(replica_.device, "validate");
  replica_.executable.read_weights(state_.best_weights);
  state_.best = Record{.epoch = epoch};
  if (!validation_.held_out.validation.empty())
    state_.best->validation = score(validation_.held_out.validation)->scores();
  state_.calibration = std::move(calibration);
  end(Status::completed, "");
}

void Trainer::calibrate() {
  if (!needs_calibration(validation_.scoring) || !state_.calibration.empty()) return;
  const Timeline::Phase phase(timeline_, "calibrate");
  const Device::Range range(replica_.device, "calibrate");
  replica_.executable.write_weights(state_.best_weights);
  const std::unique_ptr<Scorer> scorer = score(validation_.held_out.calibration);
  if (!std::isfinite(scorer->scores()["loss"])) {
    fail(ExitCode::diverged,
         "the best weights give NaN or infinite outputs; try a lower training.learning_rate, or "
         "dataset.normalize");
  }
  state_.calibration = scorer->calibrate();
}

Scores Trainer::test() {
  const Timeline::Phase phase(timeline_, "test");
  const Device::Range range(replica_.device, "test");
  replica_.executable.write_weights(state_.best_weights);
  shown_ = score(dataset_.test);
  shown_split_ = "test";
  Scores scores = shown_->scores();
  if (!std::isfinite(scores["loss"])) {
    fail(ExitCode::diverged,
         "the model gives NaN or infinite outputs on the test split, whose inputs reach {:.3g}; "
         "check it for values far outside the training data's",
         dataset_.largest_magnitude());
  }
  return scores;
}

void Trainer::review_validation() {
  if (validation_.held_out.validation.empty() || config_.task.classifies() ||
      config_.task.is_multilabel())
    return;
  const Timeline::Phase phase(timeline_, "test");
  replica_.executable.write_weights(state_.best_weights);
  shown_ = score(validation_.held_out.validation);
}

Json Trainer::plot() const {
  Json plot = shown_ ? shown_->plot() : Json();
  if (!plot.is_null()) plot["split"] = shown_split_;
  return plot;
}

}  // namespace trainhost
