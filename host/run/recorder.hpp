// Keeps a run's folder up to date as it trains. On a rank other than 0, it does nothing.
#pragma once

#include <optional>

#include "run/checkpoint.hpp"
#include "run/files.hpp"
#include "run/records.hpp"
#include "train/timeline.hpp"
#include "watch/throughput.hpp"
#include "watch/watchers.hpp"

namespace trainhost {

class Recorder {
 public:
  // Starts the log and writes the resolved config. Of a resumed run, it keeps the first
  // `metrics_bytes` of the records: training makes the later ones again.
  Recorder(const RunFolder& folder, const Job& job, const RunIdentity& identity,
           const Executable& executable, const TrainingState& state, Timeline& timeline,
           uint64_t metrics_bytes);

  const RunFolder& folder() const { return folder_; }

  void add(const Record& record);
  // When training should next pause for one of the two below.
  Clock::time_point next_duty() const { return std::min(next_checkpoint_, next_report()); }
  bool is_checkpoint_due() const { return Clock::now() >= next_checkpoint_; }
  bool is_report_due() const { return Clock::now() >= next_report(); }
  // With the best weights, if they are new.
  void checkpoint();
  void save_best();
  void report(const Summary& summary, const Json& plot);

  // The summary is written last, so a run that has one is whole.
  void finish(const Summary& summary, const Json& plot);

 private:
  struct Files {
    Files(const RunFolder& folder, const Job& job, uint64_t metrics_bytes);

    OutputFile metrics;
    Watchers watchers;
  };

  Clock::time_point next_report() const {
    return files_ ? files_->watchers.next_report() : Clock::time_point::max();
  }
  Json describe(const Summary& summary);
  void plan_checkpoint(double last_seconds);

  RunFolder folder_;
  const Job& job_;
  const RunIdentity& identity_;
  const Executable& executable_;
  const TrainingState& state_;
  Timeline& timeline_;
  Throughput throughput_;
  std::optional<Files> files_;
  std::optional<int64_t> saved_step_;
  Calibration saved_calibration_;
  Clock::time_point next_checkpoint_ = Clock::time_point::max();
};

}  // namespace trainhost
