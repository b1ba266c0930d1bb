// Which validation is the best, and when to stop waiting for a better one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "config/settings.hpp"
#include "train/state.hpp"

namespace trainhost {

class Monitor {
 public:
  // Rejects a metric that the task lacks, or that needs a validation split where there is none.
  Monitor(const TrainingSettings& config, std::vector<std::string> metrics, bool has_validation);

  const std::string& metric() const { return metric_; }
  // Whether these weights are the ones to keep so far. A score that is not finite never is the
  // best.
  bool observe(const Record& record, MonitorState& state) const;
  double score_of(const Record& record) const;
  // The loss that goes with the metric: of validation, or else of training.
  double loss_of(const Record& record) const;
  bool should_stop(const MonitorState& state) const {
    return patience_ && state.stale >= *patience_;
  }

 private:
  // Higher is better: the metric, then what breaks a tie.
  using Rank = std::pair<double, double>;
  Rank rank(const Record& record) const;

  std::string metric_;
  std::optional<int64_t> patience_;
  double min_delta_;
  bool keeps_last_;
};

}  // namespace trainhost
