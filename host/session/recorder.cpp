#include "session/recorder.hpp"

#include <algorithm>

#include "base/format_version.hpp"
#include "base/log.hpp"
#include "store/splits_file.hpp"
#include "store/stored_run.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// Returns how much of the records is kept.
uint64_t open_folder(const RunFolder& folder, const Stage& stage) {
  const Dataset& dataset = stage.setup.dataset;
  const uint64_t metrics_bytes = stage.metrics_bytes;
  if (stage.is_first && stage.summary.search.is_null()) log_to_file(folder.log());
  replace_file(folder.config(), stage.config.resolved);
  std::error_code absent;
  fs::remove(folder.summary(), absent);
  if (stage.is_first) {
    if (!stage.setup.trained) save_sources(folder, dataset);
    if (stage.setup.imported)
      keep_model_file(folder, *stage.setup.imported, stage.config.model_file);
    save_splits(folder, dataset);
    save_examples(folder, dataset.examples);
    // These exports are from before an earlier checkpoint, and are made again.
    for (const fs::path& file : folder.exports()) fs::remove(file, absent);
    logger().info("run      {}", folder.path.string());
  }
  if (metrics_bytes == 0 || (fs::file_size(folder.metrics(), absent) >= metrics_bytes && !absent))
    return metrics_bytes;
  logger().warn(
      "{}: has lost some records from before the checkpoint, so the curves will have a gap",
      folder.metrics().string());
  return read_records(folder.metrics(), [](const Json& /*record*/) {});
}

}  // namespace

Recorder::Files::Files(const RunFolder& folder, const Stage& stage)
    : metrics(folder.metrics(), open_folder(folder, stage)),
      watchers(folder, stage.config, stage.is_first) {}

Recorder::Recorder(RunFolder folder, const Stage& stage, const RunIdentity& identity)
    : folder_(std::move(folder)),
      stage_(stage),
      state_(stage.state),
      identity_(identity),
      throughput_(stage.setup.device, stage.model) {
  if (!stage.setup.ranks.is_first()) return;
  files_.emplace(folder_, stage);
  plan_checkpoint(0);
}

void Recorder::on_pause(Trainer& trainer) {
  if (Clock::now() >= next_checkpoint_) checkpoint(trainer);
  if (!files_ || Clock::now() < next_report()) return;
  const Timeline::Phase phase(stage_.timeline, "report");
  files_->watchers.report(describe(), trainer.plot());
}

void Recorder::on_record(const Record& record, bool /*is_last*/) {
  if (!files_) return;
  Json json = record_json(record);
  if (stage_.config.track_performance_metrics) throughput_.add_to(json, record.tally.work);
  files_->metrics.append(json_text(json) + "\n");
  files_->watchers.add(json);
}

void Recorder::plan_checkpoint(double last_seconds) {
  next_checkpoint_ = seconds_from_now(
      stage_.config.checkpoint_interval.value_or(std::clamp(100 * last_seconds, 5.0, 600.0)));
}

void Recorder::checkpoint(Trainer& trainer) {
  if (!files_) return;
  trainer.prepare_checkpoint();
  const Timeline::Phase phase(stage_.timeline, "checkpoint");
  files_->metrics.sync();
  files_->watchers.sync();
  save_checkpoint(folder_, stage_.config, stage_.setup.dataset, stage_.model.program, identity_,
                  stage_.executable, state_, files_->metrics.size());
  save_best();
  logger().debug("saved a checkpoint after step {} in {:.3f} s", state_.global_step,
                 phase.seconds());
  plan_checkpoint(phase.seconds());
}

void Recorder::save_best() {
  if (!files_ || !state_.best ||
      (state_.best->global_step == saved_step_ && state_.calibration == saved_calibration_))
    return;
  save_weights(folder_.best_weights(), stage_.model.program, state_.best_weights,
               state_.best->epoch, state_.calibration, stage_.setup.dataset, stage_.config);
  saved_step_ = state_.best->global_step;
  saved_calibration_ = state_.calibration;
}

Json Recorder::describe() {
  Json json = stage_.describe();
  if (stage_.config.track_performance_metrics)
    throughput_.add_to(json, state_.run.work, stage_.summary.peak_bytes);
  return json;
}

void Recorder::finish(const Json& plot) {
  if (!files_) return;
  Watchers& watchers = files_->watchers;
  save_best();
  if (!plot.is_null()) {
    Json versioned{{"format_version", kFormatVersion}};
    versioned.update(plot);
    replace_file(folder_.plot(), json_text(versioned) + "\n");
  }
  const Json json = describe();
  watchers.finish(json, plot);
  replace_file(folder_.summary(), json_text(json, 2) + "\n");
  std::error_code absent;
  if (stage_.summary.status == state_.status) fs::remove(folder_.previous_checkpoint(), absent);
  if (!state_.best || !stage_.is_first) return;
  logger().info(
      "saved the weights{} to {}{}",
      state_.best->epoch == 0 ? "" : fmt::format(" of epoch {}", state_.best->epoch),
      folder_.best_weights().string(),
      stage_.summary.quantization.is_null() ? "" : ", and the quantized model beside them");
}

}  // namespace trainhost
