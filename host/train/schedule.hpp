// The learning rate over a run, as torch.optim.lr_scheduler has it.
#pragma once

#include <cstdint>
#include <limits>

#include "config/config.hpp"

namespace trainhost {

class Schedule {
 public:
  Schedule(const Config& config, int64_t updates_in_epoch);

  // Both are from 0. Only one_cycle moves within an epoch.
  double rate(int64_t epoch, int64_t update) const;
  // After each epoch, for plateau.
  void observe(int64_t epoch, double loss);

 private:
  double one_cycle(int64_t update) const;

  const Config& config_;
  int64_t updates_in_epoch_;
  int64_t warmup_epochs_;
  int64_t plateaus_ = 0;
  int64_t stale_epochs_ = 0;
  double lowest_loss_ = std::numeric_limits<double>::max();
};

}  // namespace trainhost
