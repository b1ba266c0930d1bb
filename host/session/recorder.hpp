// Keeps a stage's folder up to date as it trains. On a rank other than 0, it does nothing.
#pragma once

#include "base/files.hpp"
#include "outputs/watch/throughput.hpp"
#include "outputs/watch/watchers.hpp"
#include "session/stage.hpp"

namespace trainhost {

class Recorder final : public Observer {
 public:
  // Starts the log and writes the resolved config. Of a resumed run's records, it keeps those from
  // before the checkpoint: training makes the later ones again.
  Recorder(RunFolder folder, const Stage& stage, const RunIdentity& identity);

  void on_record(const Record& record, bool is_last) override;
  Clock::time_point next_pause() const override {
    return std::min(next_checkpoint_, next_report());
  }
  // Takes a checkpoint and renews the report, where they are due.
  void on_pause(Trainer& trainer) override;

  // Also saves the best weights, if they are new.
  void checkpoint(Trainer& trainer);
  void save_best();
  // The summary is written last, so a run that has one is whole.
  void finish(const Json& plot);

 private:
  struct Files {
    Files(const RunFolder& folder, const Stage& stage);
    OutputFile metrics;
    Watchers watchers;
  };

  Clock::time_point next_report() const {
    return files_ ? files_->watchers.next_report() : Clock::time_point::max();
  }
  Json describe();
  void plan_checkpoint(double last_seconds);

  RunFolder folder_;
  const Stage& stage_;
  const TrainingState& state_;
  const RunIdentity& identity_;
  Throughput throughput_;
  std::optional<Files> files_;
  std::optional<int64_t> saved_step_;
  Calibration saved_calibration_;
  Clock::time_point next_checkpoint_ = Clock::time_point::max();
};

}  // namespace trainhost
