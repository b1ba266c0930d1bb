#include "watch/watchers.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "failure.hpp"
#include "report/pages.hpp"

namespace trainhost {
namespace {

template <class Action>
bool attempt(const char* loss, const Action& action) {
  try {
    action();
    return true;
  } catch (const Failure& failure) {
    spdlog::warn("{}: {}", loss, failure.what());
    return false;
  }
}

}  // namespace

Watchers::Watchers(const RunFolder& folder, const Config& config) : folder_(folder) {
  // They may hold steps from after the checkpoint.
  std::error_code absent;
  for (const std::filesystem::path& file : folder.event_files())
    std::filesystem::remove(file, absent);
  if (config.tensorboard)
    attempt("there is no TensorBoard file", [&] { events_.emplace(folder.new_event_file()); });
  if (config.report) {
    view_.emplace(run_name(folder), config.resolved);
    next_report_ = seconds_from_now(1);
  } else {
    std::filesystem::remove(folder.report(), absent);
  }
  read_records(folder.metrics(), [&](const Json& record) { add(record); });
  if (const std::string uri = mlflow_uri(config); !uri.empty())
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
