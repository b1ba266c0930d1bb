// The training loop: when to validate, what is best, and when to stop.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "train/batch_statistics.hpp"
#include "train/observer.hpp"
#include "train/replica.hpp"
#include "train/state.hpp"
#include "train/timeline.hpp"
#include "train/updater.hpp"
#include "train/validation.hpp"

namespace trainhost {

// Writes a new run's weights, and starts their average from them.
void start_from(const Weights& weights, const Model& model, bool averages, Executable& executable);

class Trainer {
 public:
  // The executable and `state` are those of a new run, or of one checkpoint.
  Trainer(const TrainingSettings& config, const Dataset& dataset, const Validation& validation,
          const Replica& replica, const std::vector<PlannedBatch>& batches, TrainingState& state,
          Timeline& timeline, std::optional<StageRules> rules = {});

  Updater& updater() { return updater_; }

  // Trains until the last epoch, a reason to stop, or an interrupt. Afterwards the device is idle.
  void fit(std::span<Observer* const> observers);

  // Makes the executable's weights fit to be saved: their batch statistics are their own. Throws
  // ExitCode::diverged if one is not finite.
  void prepare_checkpoint();
  // Instead of training, takes the executable's weights as the best, and as those of `epoch`.
  void adopt(int64_t epoch, Calibration calibration);

  // These three leave the best weights in the executable, so training is over.
  // Does nothing where there is a calibration already.
  void calibrate();
  Scores test();
  // Scores the validation split again, so that a run without a test has a plot.
  void review_validation();

  // The plot of the test, or else of the best validation that this process has made, or else null.
  Json plot() const;

 private:
  int64_t updates_until_due() const;
  // Makes updates until a record is due, or until an observer's pause or an interrupt.
  void run_updates();
  // Validates if that is due, ends the run if it should end, and returns the records that are due.
  std::vector<Record> make_records();
  Record make_record(Record::Kind kind, double rate, const Tally& tally) const;
  void measure_statistics();
  void require_finite_weights() const;
  // Validates, and keeps the weights if they are the best.
  void judge(Record& record);
  // Why the run must end now, whatever its scores; empty if it need not.
  std::string limit_reached() const;
  std::string stop_wanted(const Record& record);
  void end(Status status, std::string reason);
  std::unique_ptr<Scorer> score(std::span<const Window> windows);

  const TrainingSettings& config_;
  const Dataset& dataset_;
  const Validation& validation_;
  Replica replica_;
  std::optional<StageRules> rules_;
  std::span<Observer* const> observers_;
  TrainingState& state_;
  Timeline& timeline_;
  Updater updater_;
  BatchBuffer buffer_;
  BatchStatistics statistics_;
  int64_t measured_step_ = -1;  // at which the trained weights' statistics were last measured
  int64_t warm_up_left_ = 2;
  std::unique_ptr<Scorer> shown_;
  const char* shown_split_ = "validation";
};

}  // namespace trainhost
