#include "commands/sweep/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/format_version.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "data/tasks/scores.hpp"
#include "data/tasks/verdict.hpp"
#include "store/migration.hpp"
#include "store/records.hpp"

namespace trainhost {
namespace {

bool may_change(const std::string& key) {
  return key == "sweep.trials" || key == "common.projects_path" || key == "common.run_name" ||
         key.starts_with("train_logging.") || key == "training.num_threads" ||
         key == "training.num_workers" || key == "training.memory_limit" ||
         key == "training.checkpoint_interval";
}

// The test split never ranks, so that it still tells how good the winner is.
double score_in(const Config& config, const Json& summary, const std::string& metric) {
  const Json& quantized = field(summary, "/quantization/validation");
  if (summary.at("monitor") == metric && !quantized.contains(metric))
    return number_in(summary.at("best_score"));
  std::vector<std::string> metrics{summary.at("monitor")};
  for (const auto& [name, value] :
       (quantized.is_null() ? summary.at("validation") : quantized).items()) {
    if (name == metric && !value.is_structured()) return number_in(value);
    if (value.is_number_float() && name != metrics.front()) metrics.push_back(name);
  }
  config.reject("sweep.metric",
                fmt::format("the trials have no {}; {}", quote(metric), suggest(metric, metrics)));
}

const Json& validation_loss_in(const Json& summary) {
  const Json& quantized = field(summary, "/quantization/validation/loss");
  return quantized.is_null() ? field(summary, "/validation/loss") : quantized;
}

ConfigValues stored_config(const RunFolder& folder, const Json& stored) {
  return migrated(config_values(text_in(field(stored, "/config")), folder.sweep().string()),
                  stored.at("format_version"));
}

}  // namespace

void choose_for_trials(const RunFolder& folder, Config& config) {
  const Json stored = read_json_file(folder.sweep());
  if (!field(stored, "/trials").empty()) config.adopt(stored_config(folder, stored));
  config.choose("dataset.split_factor", "[0.6, 0.3, 0.1]");
}

RunFolder trial_folder(const RunFolder& sweep, size_t index) {
  return {sweep.path / fmt::format("trial-{:03}", index + 1)};
}

Ledger::Ledger(RunFolder folder, const Config& config, const std::vector<Dimension>& space)
    : folder_(std::move(folder)),
      config_(config),
      space_(space),
      metric_(lowercase(config.sweep_metric)) {
  if (metric_ == "auto") metric_.clear();
  check_comparable();
  const Json stored = read_json_file(folder_.sweep());
  const bool has_work = trial_folder(folder_, 0).holds_run() || !field(stored, "/trials").empty();
  if (!has_work) return;
  if (!field(stored, "/trials").is_array()) {
    reject(
        "{}: is missing or damaged, so the trials' values are not known; copy it again, or add "
        "--overwrite",
        folder_.sweep().string());
  }
  const ConfigValues before = stored_config(folder_, stored);
  for (const KeyChange& change :
       changed_keys(before, config_values(config.resolved, config.file.string()))) {
    if (may_change(change.key)) continue;
    config.reject(change.key, fmt::format("the sweep in {} has {}, so it cannot go on with {}; set "
                                          "it back, or choose another --output",
                                          folder_.path.string(), change.before, change.after));
  }
  metric_ = text_in(field(stored, "/metric"));
  trials_ = stored.at("trials");
  // Format 1 has the float model's score for a quantized trial.
  for (size_t i = 0; stored.at("format_version") == 1 && i < size(); ++i) {
    const Json summary = read_json_file(trial_folder(folder_, i).summary());
    if (field(summary, "/quantization").is_object())
      trials_[i]["score"] = score_in(config_, summary, metric_);
  }
}

std::string Ledger::usual_metric(const Json& summary) const {
  std::string monitor = summary.at("monitor");
  const bool varies = std::ranges::count(space_, "training.monitor", &Dimension::key) > 0;
  if (summary.at("validation").is_null() || (!monitor.ends_with("loss") && !varies)) return monitor;
  return std::string(task_of(text_in(summary.at("task"))).comparable_metric);
}

void Ledger::check_comparable() const {
  if (!metric_.ends_with("loss") && !metric_.ends_with("_normalized")) return;
  std::vector<std::string> keys{"dataset.normalize", "training.loss", "training.huber_delta",
                                "training.quantiles"};
  if (config_.task.predicts_labels()) keys.clear();
  if (metric_ == "train_loss")
    keys.insert(keys.end(), {"training.label_smoothing", "training.lambda_reg"});
  for (const Dimension& dimension : space_) {
    if (std::ranges::count(keys, dimension.key) == 0) continue;
    config_.reject("sweep.metric",
                   fmt::format("{} means something else for each value of {}; rank by {}, on a "
                               "validation split",
                               metric_, dimension.key, config_.task.comparable_metric));
  }
}

double Ledger::cost_of(const Json& trial) const {
  const double score = number_in(trial.at("score"));
  if (!std::isfinite(score)) return std::numeric_limits<double>::infinity();
  return higher_is_better(metric_) ? -score : score;
}

std::vector<Outcome> Ledger::outcomes() const {
  std::vector<Outcome> outcomes;
  for (const Json& trial : trials_) outcomes.push_back({trial.at("position"), cost_of(trial)});
  return outcomes;
}

std::vector<size_t> Ledger::ranking() const {
  std::vector<size_t> order;
  for (size_t i = 0; i < size(); ++i) {
    if (std::isfinite(cost_of(trials_[i]))) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    const Json& loss = trials_[i].at("validation_loss");
    return std::pair(cost_of(trials_[i]), loss.is_number() ? loss.get<double>() : 0);
  });
  return order;
}

std::vector<std::string> Ledger::assignments(const Position& position) const {
  std::vector<std::string> all(space_.size());
  for (size_t i = 0; i < space_.size(); ++i)
    all[i] = space_[i].key + "=" + space_[i].value_at(position.at(i));
  return all;
}

std::vector<size_t> Ledger::unstarted() const {
  std::vector<size_t> indices;
  for (size_t i = 0; i < size(); ++i) {
    if (trials_[i].at("epochs").is_null()) indices.push_back(i);
  }
  return indices;
}

void Ledger::set(size_t index, const Position& position, const Json& summary,
                 const std::string& error) {
  Json trial{{"folder", trial_folder(folder_, index).path.filename().string()},
             {"status", error.empty() ? summary.at("status") : Json("failed")},
             {"error", error.empty() ? Json() : Json(error)},
             {"score", nullptr},
             {"validation_loss", validation_loss_in(summary)},
             {"epochs", field(summary, "/epochs")},
             {"train_seconds", field(summary, "/train_seconds")},
             {"position", position}};
  for (size_t i = 0; i < space_.size(); ++i)
    trial["values"][space_[i].key] = without_secrets(space_[i].value_at(position[i]));
  if (error.empty()) {
    if (metric_.empty()) metric_ = usual_metric(summary);
    check_comparable();
    trial["score"] = score_in(config_, summary, metric_);
  }
  trials_[index] = std::move(trial);
  save();
}

void Ledger::save() const {
  Json ranked = Json::array();
  for (const size_t trial : ranking()) ranked.push_back(trials_[trial].at("folder"));
  const Json json{{"format_version", kFormatVersion},
                  {"method", config_.sweep_method},
                  {"metric", metric_.empty() ? Json() : Json(metric_)},
                  {"ranking", ranked},
                  {"trials", trials_},
                  {"config", config_.resolved}};
  replace_file(folder_.sweep(), json_text(json, 2) + "\n");
}

std::string Ledger::describe(size_t trial) const {
  const Json& own = trials_.at(trial);
  if (!own.at("error").is_null()) return "failed: " + text_in(own.at("error"));
  return metric_ + " " + format_metric(metric_, number_in(own.at("score")));
}

TextTable Ledger::table() const {
  TextTable table{{"Rank", "Trial", metric_.empty() ? "Score" : metric_, "Validation loss"}};
  for (const Dimension& dimension : space_) table[0].push_back(dimension.key);
  table[0].insert(table[0].end(), {"Epochs", "Training time"});
  std::vector<size_t> order = ranking();
  const size_t ranked = order.size();
  for (size_t i = 0; i < size(); ++i) {
    if (!std::isfinite(cost_of(trials_[i]))) order.push_back(i);
  }
  for (size_t rank = 0; rank < order.size(); ++rank) {
    const Json& trial = trials_[order[rank]];
    const Json& loss = trial.at("validation_loss");
    const Json& seconds = trial.at("train_seconds");
    std::vector<std::string> row{
        rank < ranked ? std::to_string(rank + 1) : "", trial.at("folder"),
        rank < ranked ? format_metric(metric_, trial.at("score")) : "failed",
        rank < ranked && loss.is_number() ? format_metric("", loss) : ""};
    for (const Json& value : trial.at("values")) row.push_back(value);
    row.insert(row.end(),
               {text_in(trial.at("epochs")), seconds.is_number() ? format_duration(seconds) : ""});
    table.push_back(std::move(row));
  }
  if (metric_ == "loss") {
    for (std::vector<std::string>& row : table) row.erase(row.begin() + 2);
  }
  return table;
}

}  // namespace trainhost
