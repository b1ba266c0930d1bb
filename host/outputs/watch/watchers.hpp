// The copies of a run's records that people watch: TensorBoard's, MLflow's and the report. One that
// fails costs a warning, and never the run.
#pragma once

#include <optional>

#include "outputs/report/run_view.hpp"
#include "outputs/watch/mlflow.hpp"
#include "outputs/watch/tensorboard.hpp"

namespace trainhost {

class Watchers {
 public:
  // Starts from the records that the folder has.
  Watchers(const RunFolder& folder, const LoggingSettings& config, bool uses_mlflow);

  void add(const Json& record);
  void sync();
  Clock::time_point next_report() const { return next_report_; }
  void report(const Json& summary, const Json& plot);
  void finish(const Json& summary, const Json& plot);

 private:
  void add_events(const Scalars& scalars, int64_t step, double time);

  RunFolder folder_;
  std::optional<EventFile> events_;
  std::optional<MlflowSender> mlflow_;
  std::optional<RunView> view_;
  Clock::time_point next_report_ = Clock::time_point::max();
};

}  // namespace trainhost
