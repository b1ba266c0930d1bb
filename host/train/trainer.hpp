// The training loop: when to validate, what is best, and when to stop.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "train/batch_statistics.hpp"
#include "train/job.hpp"
#include "train/progress.hpp"
#include "train/state.hpp"
#include "train/timeline.hpp"
#include "train/updater.hpp"

namespace trainhost {

// Writes a new run's weights, and starts their average from them.
void start_from(const Job& job, const Weights& weights, Executable& executable);

class Trainer {
 public:
  // The executable and `state` are those of a new run, or of one checkpoint.
  Trainer(const Job& job, Executable& executable, const std::vector<PlannedBatch>& batches,
          TrainingState& state, Timeline& timeline);

  int64_t updates_in_epoch() const { return updater_.updates_in_epoch(); }

  // Makes updates until a record is due, or until `deadline` or an interrupt, and returns the
  // records. Afterwards the device is idle, and a checkpoint may be taken.
  std::vector<Record> advance(Clock::time_point deadline, Progress& progress);
  // Makes the executable's weights fit to be saved: their batch statistics are their own. Throws
  // ExitCode::diverged if one is not finite.
  void prepare_checkpoint();
  // In place of training: takes the executable's weights as the best, and as those of `epoch`.
  void adopt(int64_t epoch, Calibration calibration);

  // These three leave the best weights in the executable, so training is over.
  // Does nothing where there is a calibration already.
  void calibrate();
  Scores test();
  // So that there is a plot of a run without a test.
  void review_validation();

  // Of the test, or else of the best validation that this process has made. Null if there is none.
  Json plot() const;

 private:
  int64_t updates_until_due() const;
  void run_updates(Clock::time_point deadline, Progress& progress);
  std::vector<Record> take_stock();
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

  const Job& job_;
  const Config& config_;
  Executable& executable_;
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
