// How far a run has come: with the executable's state, all that resuming it needs.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "data/tasks/scores.hpp"
#include "model/weights.hpp"
#include "train/lbfgs.hpp"

namespace trainhost {

// Checkpoints hold the numbers of this and of Record::Kind, so add only at their ends.
enum class Status : uint8_t { running, completed, early_stopped, interrupted, failed };

// What throughput is measured over: training alone, without a process's first two updates.
struct Work {
  int64_t batches = 0;
  int64_t samples = 0;
  double seconds = 0;
  double wait_seconds = 0;  // for batches, where that is measured
  // These three cover all the ranks: their sums, and the mean of their times.
  int64_t all_batches = 0;
  int64_t all_samples = 0;
  double mean_seconds = 0;
};

// Sums over some updates.
struct Tally {
  double loss_sum = 0;
  int64_t samples = 0;
  int64_t skipped_steps = 0;  // for an overflow of scaled gradients
  double seconds = 0;
  Work work;

  double mean_loss() const { return samples == 0 ? 0 : loss_sum / static_cast<double>(samples); }
};

// A line of metrics.jsonl.
struct Record {
  enum class Kind : uint8_t { epoch, validation, step };

  Kind kind = Kind::epoch;
  int64_t epoch = 0;        // from 1; 0 is before any
  int64_t global_step = 0;  // updates since the run began
  int64_t steps = 0;        // those of them that were applied
  double learning_rate = 0;
  double gradient_norm = 0;  // of the last update, before clipping
  Tally tally{};             // of the epoch so far; for a step record, since the last one
  std::optional<Scores> validation{};
  bool is_best = false;
};

struct MonitorState {
  std::optional<std::pair<double, double>> best;  // see Monitor::rank
  std::optional<double> last_gain;  // the metric at the last validation that counted as a gain
  int64_t stale = 0;                // validations since then
};

struct ScheduleState {
  int64_t plateaus = 0;
  int64_t stale = 0;
  double lowest_loss = std::numeric_limits<double>::max();
};

// The loop's state, which stays valid when training fails.
struct TrainingState {
  Status status = Status::running;  // or how training ended: completed or early_stopped
  std::string stop_reason;
  int64_t epochs = 0;         // that are finished
  int64_t epoch_updates = 0;  // of the one after them
  int64_t global_step = 0;
  int64_t steps = 0;
  double epoch_rate = 0;  // of the epoch's first update
  double validation_seconds = 0;
  Tally run;
  Tally epoch;
  Tally since_step_record;
  MonitorState monitor;
  ScheduleState schedule;
  LbfgsMemory lbfgs;
  std::optional<Record> best;
  Weights best_weights;
  Calibration calibration;

  double seconds() const { return run.seconds + validation_seconds; }
};

}  // namespace trainhost
