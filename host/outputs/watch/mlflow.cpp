#include "outputs/watch/mlflow.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/files.hpp"
#include "base/format_version.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "config/config.hpp"
#include "outputs/report/run_view.hpp"
#include "store/records.hpp"

namespace trainhost {
namespace {

// A batch may have 1000 metrics, or 100 parameters. Older servers take 500 characters of a value.
constexpr size_t kBatchMetrics = 900;
constexpr size_t kBatchParameters = 100;
constexpr size_t kLongestValue = 490;

// The credentials in the environment are for the server that it names, or that the user types.
bool is_trusted(const LoggingSettings& config, std::string uri) {
  std::string own = mlflow_variable("MLFLOW_TRACKING_URI");
  for (std::string* each : {&uri, &own}) each->erase(each->find_last_not_of('/') + 1);
  if (uri == own || config.is_typed("train_logging.mlflow_tracking_uri")) return true;
  if (!(mlflow_variable("MLFLOW_TRACKING_TOKEN") + mlflow_variable("MLFLOW_TRACKING_PASSWORD") +
        mlflow_variable("MLFLOW_TRACKING_CLIENT_CERT_PATH"))
           .empty()) {
    logger().warn(
        "MLflow's credentials are not sent to {}, which only the config names; to send them, set "
        "MLFLOW_TRACKING_URI to that address",
        public_url(uri));
  }
  return false;
}

int64_t milliseconds(double time) {
  return std::llround(1000 * time);
}

void add_metrics(const Scalars& scalars, int64_t step, double time, Json& metrics) {
  for (const auto& [name, value] : scalars)
    metrics.push_back(
        {{"key", name}, {"value", value}, {"timestamp", milliseconds(time)}, {"step", step}});
}

}  // namespace

std::string mlflow_uri(const LoggingSettings& config) {
  if (!config.mlflow_tracking_uri.empty()) return config.mlflow_tracking_uri;
  std::string uri = mlflow_variable("MLFLOW_TRACKING_URI");
  if (uri.empty() || is_url(uri)) return uri;
  logger().warn(
      "MLFLOW_TRACKING_URI is no http address, so nothing goes to MLflow; start `mlflow server`, "
      "and give its address");
  return "";
}

MlflowSender::MlflowSender(const RunFolder& folder, const LoggingSettings& config,
                           const std::string& uri)
    : folder_(folder), config_(config), server_(uri, is_trusted(config, uri), [this] {
        const std::scoped_lock lock(mutex_);
        return deadline_ && Clock::now() >= *deadline_;
      }) {
  const Json earlier = read_json_file(folder.mlflow());
  if (field(earlier, "/server") == server_.name()) {
    run_id_ = text_in(field(earlier, "/run_id"));
    sent_records_ = earlier.value("sent_records", int64_t{0});
  }
  if (run_id_.empty()) run_id_ = mlflow_variable("MLFLOW_RUN_ID");
  thread_ = std::thread(&MlflowSender::work, this);
}

MlflowSender::~MlflowSender() {
  stop(nullptr, 0);
}

void MlflowSender::finish(const Json& summary) {
  stop(summary, config_.mlflow_timeout);
}

void MlflowSender::stop(Json summary, double seconds) {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    summary_ = std::move(summary);
    deadline_ = seconds_from_now(seconds);
  }
  wake_.notify_one();
  thread_.join();
}

void MlflowSender::work() {
  int failures = 0;  // in a row
  for (bool is_last = false; !is_last;) {
    std::unique_lock lock(mutex_);
    if (is_open_ || failures > 0)
      wake_.wait_for(lock, std::chrono::seconds(1U << std::min(failures, 5)),
                     [&] { return deadline_.has_value(); });
    is_last = deadline_.has_value();
    const Json summary = summary_;
    lock.unlock();
    try {
      if (!is_open_) open_run();
      send_new_records();
      if (!summary.is_null()) close_run(summary);
      failures = 0;
    } catch (const std::exception& error) {
      lock.lock();
      is_last = is_last || (deadline_ && Clock::now() >= *deadline_);
      lock.unlock();
      if (is_last) {
        logger().warn("MLflow at {} has only the first {} records: {}; {} has them all",
                      server_.name(), sent_records_, error.what(), folder_.metrics().string());
      } else if (failures++ == 0) {
        logger().warn(
            "MLflow at {} takes no records: {}; training goes on, and they are sent when it does",
            server_.name(), error.what());
      }
    }
  }
}

std::string MlflowSender::experiment_id() {
  std::string name = config_.mlflow_experiment;
  if (name.empty()) name = mlflow_variable("MLFLOW_EXPERIMENT_NAME");
  if (std::string id = mlflow_variable("MLFLOW_EXPERIMENT_ID"); name.empty() && !id.empty())
    return id;
  if (name.empty()) name = "trainhost";
  try {
    const Json experiment =
        server_.get("experiments/get-by-name", "experiment_name", name).at("experiment");
    if (field(experiment, "/lifecycle_stage") != "deleted") return experiment.at("experiment_id");
    throw MlflowError(fmt::format("its experiment {} is deleted; restore that, or name another in "
                                  "train_logging.mlflow_experiment",
                                  quote(name)),
                      "");
  } catch (const MlflowError& error) {
    if (error.code != "RESOURCE_DOES_NOT_EXIST") throw;
  }
  return server_.post("experiments/create", {{"name", name}}).at("experiment_id");
}

void MlflowSender::open_run() {
  if (run_id_.empty()) {
    const Json answer = server_.post("runs/create", {{"experiment_id", experiment_id()},
                                                     {"run_name", run_name(folder_)},
                                                     {"start_time", milliseconds(unix_time())}});
    run_id_ = answer.at("run").at("info").at("run_id");
  } else {
    server_.post("runs/update", {{"run_id", run_id_}, {"status", "RUNNING"}});
  }
  save_progress();
  try {
    send_parameters();
  } catch (const MlflowError& error) {
    // A parameter keeps its first value, which a resumed run may have changed.
    if (error.code != "INVALID_PARAMETER_VALUE") throw;
    logger().warn("MLflow keeps the run's earlier parameters: {}", error.what());
  }
  is_open_ = true;
}

void MlflowSender::send_parameters() {
  std::vector<Json> batches;
  for (const auto& [key, value] : config_values(config_.resolved, folder_.config().string())) {
    // A command or an address may hold a secret.
    const bool is_private = key == "training.stop_command" || key.starts_with("train_logging.") ||
                            value.find("://") != std::string::npos;
    if (is_private || key.starts_with("sweep.") ||
        !(key.starts_with("training.") || config_.places.contains(key)))
      continue;
    if (batches.empty() || batches.back().size() == kBatchParameters) batches.emplace_back();
    batches.back().push_back({{"key", key}, {"value", value.substr(0, kLongestValue)}});
  }
  for (const Json& batch : batches)
    server_.post("runs/log-batch", {{"run_id", run_id_}, {"params", batch}});
}

void MlflowSender::send_new_records() {
  std::ifstream file(folder_.metrics(), std::ios::binary);
  file.seekg(read_bytes_);
  for (bool has_more = true; has_more;) {
    Json metrics = Json::array();
    int64_t records = read_records_;
    std::streamoff bytes = read_bytes_;
    for (std::string line;
         metrics.size() < kBatchMetrics && (has_more = std::getline(file, line) && !file.eof());) {
      bytes += std::ssize(line) + 1;
      if (++records <= sent_records_) continue;
      const Json record = Json::parse(line, nullptr, false);
      if (record.is_object())
        add_metrics(scalars_of(record), record.value("global_step", int64_t{0}),
                    record.value("time", 0.0), metrics);
    }
    if (!metrics.empty()) {
      server_.post("runs/log-batch", {{"run_id", run_id_}, {"metrics", metrics}});
      sent_records_ = records;
      save_progress();
    }
    read_records_ = records;
    read_bytes_ = bytes;
  }
}

void MlflowSender::close_run(const Json& summary) {
  Json metrics = Json::array();
  if (!summary.at("best_step").is_null())
    add_metrics(test_scalars(summary), summary.at("best_step"), unix_time(), metrics);
  Json tags = Json::array();
  for (const std::string key :
       {"status", "backend", "device", "precision", "compile_backend", "model"})
    tags.push_back({{"key", "trainhost." + key}, {"value", text_in(summary.at(key))}});
  server_.post("runs/log-batch", {{"run_id", run_id_}, {"metrics", metrics}, {"tags", tags}});
  const char* status = "FINISHED";
  if (summary.at("status") == "interrupted") status = "KILLED";
  if (summary.at("status") == "failed") status = "FAILED";
  server_.post("runs/update",
               {{"run_id", run_id_}, {"status", status}, {"end_time", milliseconds(unix_time())}});
}

void MlflowSender::save_progress() const {
  const Json json{{"format_version", kFormatVersion},
                  {"server", server_.name()},
                  {"run_id", run_id_},
                  {"sent_records", sent_records_}};
  replace_file(folder_.mlflow(), json_text(json) + "\n");
}

}  // namespace trainhost
