// A line for each epoch and, on a terminal, a bar below them.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "train/monitor.hpp"

namespace trainhost {

// Those of `metrics` that it has: "loss 0.0123  accuracy 99.50%".
std::string describe_scores(const Scores& scores, std::span<const std::string> metrics);

class Progress {
 public:
  // `metric` is the monitor's.
  Progress(int64_t epochs, const std::string& metric);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Cheap enough for every step. `epoch` is from 1, and `done` is the share of it that is done.
  void advance(int64_t epoch, double done, double loss);
  void finish_epoch(const EpochRecord& record, bool is_best) const;

 private:
  using Clock = std::chrono::steady_clock;

  int64_t epochs_;
  std::vector<std::string> shown_;
  bool draws_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_ = start_;
};

}  // namespace trainhost
