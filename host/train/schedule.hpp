// The learning rate over a run, as torch.optim.lr_scheduler has it.
#pragma once

#include <cstdint>

#include "config/settings.hpp"
#include "train/state.hpp"

namespace trainhost {

class Schedule {
 public:
  Schedule(const TrainingSettings& config, int64_t updates_in_epoch);

  // Both are from 0. Only one_cycle and plateau move within an epoch.
  double rate(int64_t epoch, int64_t update, const ScheduleState& state) const;
  // Gives the plateau schedule a validation's loss.
  void observe(int64_t epoch, double loss, ScheduleState& state) const;

 private:
  enum class Kind : uint8_t { cosine, one_cycle, step, exponential, plateau, constant };

  double one_cycle(int64_t update) const;

  const TrainingSettings& config_;
  Kind kind_ = Kind::constant;
  int64_t updates_in_epoch_;
  int64_t warmup_epochs_;
};

}  // namespace trainhost
