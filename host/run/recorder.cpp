#include "run/recorder.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "run/format_version.hpp"
#include "run/log.hpp"
#include "run/splits_file.hpp"
#include "run/stored_run.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// Returns how much of the records is kept.
uint64_t open_folder(const RunFolder& folder, const Job& job, uint64_t metrics_bytes) {
  if (!job.stage) log_to_file(folder.log());
  replace_file(folder.config(), job.config.resolved);
  std::error_code absent;
  fs::remove(folder.summary(), absent);
  if (!job.stage) {
    if (!job.trained) save_sources(folder, job.dataset);
    save_splits(folder, job.dataset);
    save_examples(folder, job.dataset.examples);
    // From before an earlier checkpoint; they are made again.
    for (const fs::path& file : folder.exports()) fs::remove(file, absent);
    spdlog::info("run      {}", folder.path.string());
  }
  if (metrics_bytes == 0 || (fs::file_size(folder.metrics(), absent) >= metrics_bytes && !absent))
    return metrics_bytes;
  spdlog::warn(
      "{}: has lost some records from before the checkpoint, so the curves will have a gap",
      folder.metrics().string());
  return read_records(folder.metrics(), [](const Json& /*record*/) {});
}

}  // namespace

Recorder::Files::Files(const RunFolder& folder, const Job& job, uint64_t metrics_bytes)
    : metrics(folder.metrics(), open_folder(folder, job, metrics_bytes)),
      watchers(folder, job.config, !job.stage) {}

Recorder::Recorder(const RunFolder& folder, const Job& job, const RunIdentity& identity,
                   const Executable& executable, const TrainingState& state, Timeline& timeline,
                   uint64_t metrics_bytes)
    : folder_(folder),
      job_(job),
      identity_(identity),
      executable_(executable),
      state_(state),
      timeline_(timeline),
      throughput_(job) {
  if (!job.ranks.is_first()) return;
  files_.emplace(folder, job, metrics_bytes);
  plan_checkpoint(0);
}

void Recorder::add(const Record& record) {
  if (!files_) return;
  Json json = record_json(record);
  if (job_.config.track_performance_metrics) throughput_.add_to(json, record.tally.work);
  files_->metrics.append(json_text(json) + "\n");
  files_->watchers.add(json);
}

void Recorder::plan_checkpoint(double last_seconds) {
  next_checkpoint_ = seconds_from_now(
      job_.config.checkpoint_interval.value_or(std::clamp(100 * last_seconds, 5.0, 600.0)));
}

void Recorder::checkpoint() {
  if (!files_) return;
  const Timeline::Phase phase(timeline_, "checkpoint");
  files_->metrics.sync();
  files_->watchers.sync();
  save_checkpoint(folder_, job_, identity_, executable_, state_, files_->metrics.size());
  save_best();
  spdlog::debug("saved a checkpoint after step {} in {:.3f} s", state_.global_step,
                phase.seconds());
  plan_checkpoint(phase.seconds());
}

void Recorder::save_best() {
  if (!files_ || !state_.best ||
      (state_.best->global_step == saved_step_ && state_.calibration == saved_calibration_))
    return;
  save_weights(folder_.best_weights(), job_.model.program, state_.best_weights, state_.best->epoch,
               state_.calibration, job_.dataset, job_.config);
  saved_step_ = state_.best->global_step;
  saved_calibration_ = state_.calibration;
}

Json Recorder::describe(const Summary& summary) {
  Json json = summary_json(job_, summary, state_);
  if (job_.config.track_performance_metrics)
    throughput_.add_to(json, state_.run.work, summary.peak_bytes);
  return json;
}

void Recorder::report(const Summary& summary, const Json& plot) {
  if (!files_) return;
  const Timeline::Phase phase(timeline_, "report");
  files_->watchers.report(describe(summary), plot);
}

void Recorder::finish(const Summary& summary, const Json& plot) {
  if (!files_) return;
  Watchers& watchers = files_->watchers;
  save_best();
  if (!plot.is_null()) {
    Json versioned{{"format_version", kFormatVersion}};
    versioned.update(plot);
    replace_file(folder_.plot(), json_text(versioned) + "\n");
  }
  const Json json = describe(summary);
  watchers.finish(json, plot);
  replace_file(folder_.summary(), json_text(json, 2) + "\n");
  std::error_code absent;
  if (summary.status == state_.status) fs::remove(folder_.previous_checkpoint(), absent);
  if (!state_.best || job_.stage) return;
  spdlog::info("saved the weights of epoch {} to {}{}", state_.best->epoch,
               folder_.best_weights().string(),
               summary.quantization.is_null() ? "" : ", and the quantized model beside them");
}

}  // namespace trainhost
