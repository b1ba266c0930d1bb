// Makes a run's updates, one by one, and adds their results to its state.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "train/feed.hpp"
#include "train/reduction.hpp"
#include "train/replica.hpp"
#include "train/schedule.hpp"
#include "train/state.hpp"
#include "train/timeline.hpp"

namespace trainhost {

class Updater {
 public:
  // Goes on from where `state` is.
  // After `statistics_epochs`, if that is given, batch norm's statistics are frozen.
  Updater(const TrainingSettings& config, const Dataset& dataset, const Replica& replica,
          std::vector<PlannedBatch> batches, TrainingState& state, Timeline& timeline,
          std::optional<int64_t> statistics_epochs = {});

  int64_t updates_in_epoch() const { return updates_in_epoch_; }
  const Schedule& schedule() const { return schedule_; }

  // `now` is the time, and is that again afterwards. The device may still be at work. Throws
  // ExitCode::diverged soon after a loss that is not finite. Returns whether to pause: for an
  // interrupt, or since some rank is past its `deadline`.
  bool update(Clock::time_point& now, Clock::time_point deadline = Clock::time_point::max());
  // Waits for the device. Returns the batches and samples since the last call, and the wait for
  // them.
  Work finish();

  // The last update's learning rate, and its gradient's norm.
  double rate() const { return rate_; }
  double gradient_norm() const { return gradient_norm_; }
  bool has_converged() const { return has_converged_; }
  // The threads that have assembled its batches.
  int64_t loader_threads() const { return feed_ ? feed_->workers() : 0; }

  // `update` counts from the run's start.
  [[noreturn]] void diverge(const std::string& what, int64_t update) const;

 private:
  // Returns the samples in this rank's share of the batch.
  int64_t next_batch(const PlannedBatch& planned, Clock::time_point& now);
  void set_rates();
  void descend(Clock::time_point& now);
  // Makes an update together with the other ranks. Returns whether to pause.
  bool descend_together(Clock::time_point& now, Clock::time_point deadline);
  // Queues the passes over this rank's share of the next update's batches, and returns its samples.
  // Adds the losses that have arrived so far to `loss_sum`.
  int64_t queue_gradients(Clock::time_point& now, double& loss_sum);
  void search_line();
  // The loss and its gradient over the whole training split, without weight decay.
  Evaluation evaluate();
  void collect_results(int may_stay_queued);
  void count(const ThResult& result);

  const TrainingSettings& config_;
  const Dataset& dataset_;
  Replica replica_;
  std::optional<int64_t> statistics_epochs_;
  TrainingState& state_;
  Timeline& timeline_;
  std::vector<PlannedBatch> batches_;
  int64_t updates_in_epoch_;
  size_t batch_ = 0;  // the next one
  Schedule schedule_;
  std::unique_ptr<Feed> feed_;  // made at the first update, since some stages never train
  Reduction reduce_;
  std::vector<ThGroup> groups_;
  ThStep step_ = sdk::blank_record<ThStep>();
  bool times_waits_;
  Work work_;
  double rate_ = 0;
  double gradient_norm_ = 0;
  bool has_converged_ = false;
};

}  // namespace trainhost
