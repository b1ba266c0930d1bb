#include "store/records.hpp"

#include <array>
#include <cmath>
#include <fstream>

#include "base/clock.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/format_version.hpp"
#include "base/installation.hpp"
#include "base/log.hpp"
#include "base/text_file.hpp"
#include "data/tasks/verdict.hpp"

namespace trainhost {
namespace {

void check_version(const Json& json, const std::filesystem::path& path) {
  if (const Json& version = field(json, "/format_version"); version > kFormatVersion) {
    reject("{}: has format {}, and this trainhost reads {}; use a later one", path.string(),
           text_in(version), kFormatVersion);
  }
}

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json memory_json(const Summary& summary) {
  Json json{{"predicted_bytes", nullptr}, {"peak_bytes", nullptr}, {"parts", nullptr}};
  if (summary.peak_bytes) json["peak_bytes"] = *summary.peak_bytes;
  if (!summary.memory) return json;
  json["predicted_bytes"] = summary.memory->total;
  for (const auto& [name, bytes] : summary.memory->parts) json["parts"][name] = bytes;
  return json;
}

void add_scalar(std::string name, const Json& value, Scalars& scalars) {
  if (std::isfinite(number_in(value))) scalars.emplace_back(std::move(name), value);
}

void add_scores(const std::string& split, const Json& parent, Scalars& scalars) {
  if (!parent.contains(split) || !parent.at(split).is_object()) return;
  for (const auto& [name, value] : parent.at(split).items()) {
    if (name != "samples" && name != "interval_level")
      add_scalar(fmt::format("{}/{}", split, name), value, scalars);
  }
}

}  // namespace

Json scores_json(const std::optional<Scores>& scores, bool with_tables) {
  if (!scores) return nullptr;
  Json json{{"samples", scores->samples}};
  for (const auto& [metric, value] : scores->metrics) json[metric] = value;
  if (with_tables) json.update(scores->tables);
  return json;
}

Json record_json(const Record& record) {
  constexpr std::array kKinds{"epoch", "validation", "step"};
  return {{"format_version", kFormatVersion},
          {"record", kKinds.at(static_cast<size_t>(record.kind))},
          {"time", unix_time()},
          {"epoch", record.epoch},
          {"global_step", record.global_step},
          {"steps", record.steps},
          {"skipped_steps", record.tally.skipped_steps},
          {"samples", record.tally.samples},
          {"learning_rate", record.learning_rate},
          {"train_loss", record.tally.mean_loss()},
          {"gradient_norm", record.gradient_norm},
          {"train_seconds", record.tally.seconds},
          {"validation", scores_json(record.validation, false)},
          {"is_best", record.is_best}};
}

Json summary_json(const Summary& summary, const Dataset& dataset, const Monitor& monitor,
                  const TrainingState& state) {
  constexpr std::array kStatuses{"running", "completed", "early_stopped", "interrupted", "failed"};
  const bool has_score = state.best && (state.best->validation || state.best->tally.samples > 0);
  Json json{{"format_version", kFormatVersion},
            {"trainhost_version", host_version()},
            {"status", kStatuses.at(static_cast<size_t>(summary.status))},
            {"stop_reason", or_null(state.stop_reason)},
            {"error", or_null(summary.error)},
            {"backend", summary.backend},
            {"device", summary.device},
            {"ranks", summary.ranks},
            {"precision", summary.precision},
            {"compile_backend", summary.compile_backend},
            {"task", dataset.task.name},
            {"model", summary.model_name},
            {"parameters", summary.parameters},
            {"data",
             {{"sample_shape", dataset.sample_shape},
              {"labels", dataset.labels},
              {"targets", dataset.target_names},
              {"training_samples", dataset.training.size()},
              {"validation_samples", dataset.validation.size()},
              {"test_samples", dataset.test.size()},
              {"split_by", dataset.split_by},
              {"reading", describe_reading(dataset.roles, dataset.survey)},
              {"load_seconds", dataset.load_seconds}}},
            {"chosen", summary.chosen},
            {"epochs", state.epochs},
            {"steps", state.steps},
            {"skipped_steps", state.run.skipped_steps},
            {"samples", state.run.samples},
            {"train_seconds", state.run.seconds},
            {"fit_seconds", summary.fit_seconds},
            {"validation_seconds", state.validation_seconds},
            {"monitor", monitor.metric()},
            {"best_epoch", state.best ? Json(state.best->epoch) : Json()},
            {"best_step", state.best ? Json(state.best->global_step) : Json()},
            {"best_score", has_score ? Json(monitor.score_of(*state.best)) : Json()},
            {"memory", memory_json(summary)},
            {"not_run", summary.not_run},
            {"plugin_metrics", summary.plugin_metrics},
            {"profile", summary.profile},
            {"validation", scores_json(state.best ? state.best->validation : std::nullopt, true)},
            {"test", scores_json(summary.test, true)},
            {"quantization", summary.quantization},
            {"target", summary.target},
            {"search", summary.search}};
  json["headline"] = headline_of(json);
  return json;
}

bool is_finished(const Json& summary) {
  const Json& status = field(summary, "/status");
  return status == "completed" || status == "early_stopped";
}

Json read_json_file(const std::filesystem::path& path) {
  if (!is_present(path)) return nullptr;
  Json json = Json::parse(read_text_file(path), nullptr, false);
  if (!json.is_object() || !field(json, "/format_version").is_number())
    reject("{}: is damaged; copy it again, or delete it", path.string());
  check_version(json, path);
  return json;
}

uint64_t read_records(const std::filesystem::path& path,
                      const std::function<void(const Json&)>& take, uint64_t most_bytes) {
  std::ifstream file(path, std::ios::binary);
  uint64_t bytes = 0;
  std::string line;
  // A line without its end is still being written.
  for (int64_t number = 1;
       std::getline(file, line) && !file.eof() && bytes + line.size() < most_bytes; ++number) {
    bytes += line.size() + 1;
    const Json record = Json::parse(line, nullptr, false);
    if (record.is_object() && field(record, "/global_step").is_number()) {
      check_version(record, path);
      take(record);
    } else if (line.find_first_not_of(" \t\r") != std::string::npos) {
      logger().warn("{}:{}: is no record, and is left out of the curves", path.string(), number);
    }
  }
  return bytes;
}

std::string curve_prefix(const Json& record) {
  return record.value("record", Json()) == "step" ? "step/" : "";
}

Scalars scalars_of(const Json& record) {
  const std::string prefix = curve_prefix(record);
  Scalars scalars;
  for (const auto& [name, value] : record.items()) {
    if (name == "train_loss" || name == "learning_rate" || name == "gradient_norm" ||
        name == "epoch" || name.starts_with("performance.")) {
      add_scalar(prefix + name, value, scalars);
    }
  }
  add_scores("validation", record, scalars);
  return scalars;
}

Scalars test_scalars(const Json& summary) {
  Scalars scalars;
  add_scores("test", field(summary, "/quantization"), scalars);
  for (auto& [name, value] : scalars) name.insert(0, "quantized/");
  add_scores("test", summary, scalars);
  return scalars;
}

}  // namespace trainhost
