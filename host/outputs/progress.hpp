// A line for each record and, on a terminal, a bar below them.
#pragma once

#include <functional>
#include <trainhost/progress.hpp>

#include "config/settings.hpp"
#include "train/observer.hpp"

namespace trainhost {

class ProgressLog final : public Observer {
 public:
  // `metric` is the monitor's, and `first_step` the updates made before this process. A `callback`
  // that returns false interrupts the run.
  ProgressLog(const TrainingSettings& config, const std::string& metric, int64_t updates_in_epoch,
              int64_t first_step, ProgressCallback callback);
  ~ProgressLog() override;

  void on_update(const TrainingState& state, Clock::time_point now) override;
  void on_record(const Record& record, bool is_last) override;

 private:
  Progress measure(const TrainingState& state, Clock::time_point now) const;

  const TrainingSettings& config_;
  int64_t last_step_;
  int64_t first_step_;
  std::vector<std::string> shown_;
  ProgressCallback callback_;
  bool draws_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_ = start_;
};

}  // namespace trainhost
