// Sends a run to an MLflow server. A thread reads metrics.jsonl behind the training, so that is
// its only queue, and nothing that the server does can hold training up.
#pragma once

#include <condition_variable>
#include <fstream>
#include <mutex>
#include <optional>
#include <thread>

#include "base/clock.hpp"
#include "config/settings.hpp"
#include "outputs/watch/mlflow_server.hpp"
#include "store/run_folder.hpp"

namespace trainhost {

// The config's, or else the environment's. Empty if there is none.
std::string mlflow_uri(const LoggingSettings& config);

class MlflowSender {
 public:
  MlflowSender(const RunFolder& folder, const LoggingSettings& config, const std::string& uri);
  MlflowSender(const MlflowSender&) = delete;
  MlflowSender& operator=(const MlflowSender&) = delete;
  ~MlflowSender();

  // Waits for the rest to be sent, for at most train_logging.mlflow_timeout.
  void finish(const Json& summary);

 private:
  void stop(Json summary, double seconds);
  void work();
  void open_run();
  std::string experiment_id();
  void send_parameters();
  void send_new_records();
  void close_run(const Json& summary);
  void save_progress() const;

  RunFolder folder_;
  const LoggingSettings& config_;
  MlflowServer server_;

  // The thread's alone.
  std::string run_id_;
  bool is_open_ = false;
  int64_t sent_records_ = 0;  // by this process and those before it
  int64_t read_records_ = 0;
  std::streamoff read_bytes_ = 0;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::optional<Clock::time_point> deadline_;
  Json summary_;
  std::thread thread_;
};

}  // namespace trainhost
