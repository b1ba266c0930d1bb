// A line for each record and, on a terminal, a bar below them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "clock.hpp"
#include "config/config.hpp"
#include "train/state.hpp"

namespace trainhost {

// "0.0123", "99.50%"
std::string format_metric(std::string_view metric, double value);

// Those of `metrics` that it has: "loss 0.0123  accuracy 99.50%".
std::string describe_scores(const Scores& scores, std::span<const std::string> metrics);

class Progress {
 public:
  // `metric` is the monitor's, and `first_step` the updates made before this process.
  Progress(const Config& config, const std::string& metric, int64_t updates_in_epoch,
           int64_t first_step);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Cheap enough for every step.
  void advance(const TrainingState& state, Clock::time_point now);
  void show(const Record& record, bool is_last) const;

 private:
  const Config& config_;
  int64_t last_step_;
  int64_t first_step_;
  std::vector<std::string> shown_;
  bool draws_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_ = start_;
};

}  // namespace trainhost
