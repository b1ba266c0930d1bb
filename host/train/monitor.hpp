// Which epoch is the best, and when to stop waiting for a better one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "config/config.hpp"
#include "tasks/scores.hpp"

namespace trainhost {

struct EpochRecord {
  int64_t epoch = 0;         // from 1; 0 is before any
  int64_t steps = 0;         // updates since the run began
  double learning_rate = 0;  // of its first update
  double train_loss = 0;
  double gradient_norm = 0;  // of the epoch's last update, before clipping
  double train_seconds = 0;
  std::optional<Scores> validation;
  int64_t skipped_steps = 0;  // in this epoch, for an overflow of scaled gradients
};

class Monitor {
 public:
  // Rejects a metric that the task lacks, or that needs a validation split where there is none.
  Monitor(const Config& config, const Dataset& dataset, bool has_validation);

  const std::string& metric() const { return metric_; }
  // Whether this epoch is the best so far. A score that is not finite never is.
  bool observe(const EpochRecord& record);
  // The loss that goes with the metric: of validation, or else of training.
  double loss_of(const EpochRecord& record) const;
  bool should_stop() const { return patience_ && stale_epochs_ >= *patience_; }

 private:
  // Higher is better: the metric, then what breaks a tie.
  using Rank = std::pair<double, double>;
  Rank rank(const EpochRecord& record) const;

  std::string metric_;
  std::optional<int64_t> patience_;
  double min_delta_;
  std::optional<Rank> best_;
  std::optional<double> last_gain_;  // the metric at the last epoch that counted as a gain
  int64_t stale_epochs_ = 0;
};

}  // namespace trainhost
