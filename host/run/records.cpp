#include "run/records.hpp"

#include <array>

#include "installation.hpp"
#include "run/files.hpp"
#include "run/json.hpp"

namespace trainhost {
namespace {

constexpr int kFormatVersion = 1;

Json scores_json(const std::optional<Scores>& scores) {
  if (!scores) return nullptr;
  return {{"samples", scores->samples},
          {"loss", scores->loss},
          {"accuracy", scores->accuracy},
          {"f1", scores->f1}};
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
                  {"validation", scores_json(record.validation)}};
  append_to_file(folder.metrics(), json_text(line) + "\n");
}

void write_summary(const RunFolder& folder, const Summary& summary, const TrainingState& state,
                   const Dataset& dataset) {
  constexpr std::array kStatuses{"completed", "early_stopped", "interrupted", "failed"};
  const Json json{{"format_version", kFormatVersion},
                  {"trainhost_version", host_version()},
                  {"status", kStatuses.at(static_cast<size_t>(summary.ending))},
                  {"error", summary.error.empty() ? Json() : Json(summary.error)},
                  {"backend", summary.backend},
                  {"device", summary.device},
                  {"precision", summary.precision},
                  {"compile_backend", summary.compile_backend},
                  {"model", summary.model},
                  {"parameters", summary.parameters},
                  {"data",
                   {{"sample_shape", dataset.sample_shape},
                    {"labels", dataset.labels},
                    {"training_samples", dataset.training.size()},
                    {"validation_samples", dataset.validation.size()},
                    {"test_samples", dataset.test.size()}}},
                  {"epochs", state.epochs},
                  {"steps", state.steps},
                  {"skipped_steps", state.skipped_steps},
                  {"train_seconds", state.train_seconds},
                  {"monitor", summary.monitor},
                  {"best_epoch", state.best ? Json(state.best->epoch) : Json()},
                  {"memory",
                   {{"predicted_bytes", or_null(summary.predicted_bytes)},
                    {"peak_bytes", or_null(summary.peak_bytes)}}},
                  {"plugin_metrics", summary.plugin_metrics},
                  {"validation", scores_json(state.best ? state.best->validation : std::nullopt)},
                  {"test", scores_json(summary.test)}};
  replace_file(folder.summary(), json_text(json, 2) + "\n");
}

}  // namespace trainhost
