#include "outputs/watch/watchers.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "outputs/report/pages.hpp"

namespace trainhost {
namespace {

template <class Action>
bool attempt(const char* loss, const Action& action) {
  try {
    action();
    return true;
  } catch (const Failure& failure) {
    logger().warn("{}: {}", loss, failure.what());
    return false;
  }
}

}  // namespace

Watchers::Watchers(const RunFolder& folder, const LoggingSettings& config, bool uses_mlflow)
    : folder_(folder) {
  if (config.report) {
    view_.emplace(run_name(folder), config.resolved);
    view_->search = read_json_file(folder.search());
    next_report_ = seconds_from_now(1);
  } else {
    std::error_code absent;
    std::filesystem::remove(folder.report(), absent);
  }
  // The earlier event files stay, since a TensorBoard may be reading them.
  int64_t next_step = 0;
  const auto open_events = [&] {
    if (!config.tensorboard || events_) return;
    attempt("there is no TensorBoard file",
            [&] { events_.emplace(folder.new_event_file(), next_step); });
  };
  if (folder.event_files().empty()) open_events();
  read_records(folder.metrics(), [&](const Json& record) {
    add(record);
    next_step = record.at("global_step").get<int64_t>() + 1;
  });
  open_events();
  if (const std::string uri = uses_mlflow ? mlflow_uri(config) : ""; !uri.empty())
    attempt("nothing goes to MLflow", [&] { mlflow_.emplace(folder, config, uri); });
}

void Watchers::add(const Json& record) {
  if (!events_ && !view_) return;
  const Scalars scalars = scalars_of(record);
  add_events(scalars, record.at("global_step"), record.value("time", 0.0));
  if (view_) view_->add(record, scalars);
}

void Watchers::add_events(const Scalars& scalars, int64_t step, double time) {
  if (events_ && !attempt("TensorBoard gets no more", [&] { events_->add(scalars, step, time); }))
    events_.reset();
}

void Watchers::sync() {
  if (events_) attempt("TensorBoard may lose records", [&] { events_->sync(); });
}

void Watchers::report(const Json& summary, const Json& plot) {
  if (!view_) return;
  const Clock::time_point start = Clock::now();
  view_->summary = summary;
  view_->plot = plot;
  const bool is_written = attempt("the report is out of date", [&] {
    replace_file(folder_.report(), run_page(*view_), Durability::unsynced);
  });
  next_report_ = is_written ? seconds_from_now(std::max(5.0, 500 * seconds_since(start)))
                            : Clock::time_point::max();
}

void Watchers::finish(const Json& summary, const Json& plot) {
  if (const Scalars scalars = test_scalars(summary); !scalars.empty())
    add_events(scalars, summary.at("best_step"), unix_time());
  report(summary, plot);
  if (mlflow_) mlflow_->finish(summary);
}

}  // namespace trainhost
