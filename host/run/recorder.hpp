// Keeps a run's folder up to date as it trains.
#pragma once

#include <chrono>

#include "config/config.hpp"
#include "data/dataset.hpp"
#include "run/records.hpp"
#include "run/run_folder.hpp"
#include "train/trainer.hpp"

namespace trainhost {

class Recorder {
 public:
  // Writes the resolved config, and starts the log.
  Recorder(RunFolder folder, const Config& config, const Dataset& dataset,
           const sdk::Program& program, const TrainingState& state);

  void record_epoch(const EpochRecord& record);
  // Does nothing if the best weights are saved already, or there are none.
  void save_best();
  void finish(const Summary& summary);

 private:
  using Clock = std::chrono::steady_clock;

  RunFolder folder_;
  const Config& config_;
  const Dataset& dataset_;
  const sdk::Program& program_;
  const TrainingState& state_;
  std::optional<int64_t> saved_epoch_;
  Calibration saved_calibration_;
  Clock::time_point last_save_ = Clock::now();
};

}  // namespace trainhost
