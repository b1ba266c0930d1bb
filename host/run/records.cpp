#include "run/records.hpp"

#include <array>

#include "installation.hpp"
#include "run/files.hpp"
#include "run/json.hpp"

namespace trainhost {
namespace {

constexpr int kFormatVersion = 1;

Json scores_json(const std::optional<Scores>& scores, bool with_tables) {
  if (!scores) return nullptr;
  Json json{{"samples", scores->samples}};
  for (const auto& [metric, value] : scores->metrics) json[metric] = value;
  if (with_tables) json.update(scores->tables);
  return json;
}

Json or_null(const std::optional<uint64_t>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace

void append_epoch(const RunFolder& folder, const EpochRecord& record) {
  const Json line{{"format_version", kFormatVersion},
                  {"record", "epoch"},
                  {"epoch", record.epoch},
                  {"steps", record.steps},
                  {"skipped_steps", record.skipped_steps},
                  {"learning_rate", record.learning_rate},
                  {"train_loss", record.train_loss},
                  {"gradient_norm", record.gradient_norm},
                  {"train_seconds", record.train_seconds},
                  {"validation", scores_json(record.validation, false)}};
  append_to_file(folder.metrics(), json_text(line) + "\n");
}

void write_summary(const RunFolder& folder, const Summary& summary, const TrainingState& state,
                   const Dataset& dataset) {
  constexpr std::array kStatuses{"completed", "early_stopped", "interrupted", "failed"};
  const Json json{
      {"format_version", kFormatVersion},
      {"trainhost_version", host_version()},
      {"status", kStatuses.at(static_cast<size_t>(summary.ending))},
      {"error", summary.error.empty() ? Json() : Json(summary.error)},
      {"backend", summary.backend},
      {"device", summary.device},
      {"precision", summary.precision},
      {"compile_backend", summary.compile_backend},
      {"task", task_name(dataset.task)},
      {"model", summary.model},
      {"parameters", summary.parameters},
      {"data",
       {{"sample_shape", dataset.sample_shape},
        {"labels", dataset.labels},
        {"targets", dataset.target_names},
        {"training_samples", dataset.training.size()},
        {"validation_samples", dataset.validation.size()},
        {"test_samples", dataset.test.size()},
        {"load_seconds", dataset.load_seconds}}},
      {"epochs", state.epochs},
      {"steps", state.steps},
      {"skipped_steps", state.skipped_steps},
      {"train_seconds", state.train_seconds},
      {"monitor", summary.monitor},
      {"best_epoch", state.best ? Json(state.best->epoch) : Json()},
      {"memory",
       {{"predicted_bytes", or_null(summary.predicted_bytes)},
        {"peak_bytes", or_null(summary.peak_bytes)}}},
      {"not_run", summary.not_run},
      {"plugin_metrics", summary.plugin_metrics},
      {"validation", scores_json(state.best ? state.best->validation : std::nullopt, true)},
      {"test", scores_json(summary.test, true)}};
  replace_file(folder.summary(), json_text(json, 2) + "\n");
}

}  // namespace trainhost
