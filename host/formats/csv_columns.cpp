#include "formats/csv_columns.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <regex>

#include "failure.hpp"
#include "text/suggestion.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

bool matches(std::string_view text, const std::regex& pattern) {
  return text.size() <= 64 && std::regex_match(text.begin(), text.end(), pattern);
}

// Finds a column by its name, or else by that name in any case.
class ColumnIndex {
 public:
  explicit ColumnIndex(std::span<const std::string> names) : names_(names) {
    for (size_t column = 0; column < names.size(); ++column) {
      exact_.emplace(names[column], column);
      any_case_.emplace(lowercase(names[column]), column);
    }
  }

  bool contains(const std::string& name) const { return any_case_.contains(lowercase(name)); }

  size_t find(const std::string& name, const std::string& where, const std::string& key) const {
    if (names_.empty()) reject("{}: has no column names; give {} as indices", where, key);
    if (!contains(name)) {
      reject("{}: has no column {}, which {} names; {}", where, quote(name), key,
             suggest(name, names_));
    }
    const std::string& own = exact_.contains(name) ? name : names_[any_case_.at(lowercase(name))];
    if (exact_.count(own) > 1)
      reject("{}: two columns are called {}; rename one", where, quote(name));
    return exact_.find(own)->second;
  }

 private:
  std::span<const std::string> names_;
  std::multimap<std::string_view, size_t> exact_;
  std::map<std::string, size_t> any_case_;
};

}  // namespace

bool is_time_name(std::string_view name) {
  static const std::regex pattern(
      R"((t|time|time[ _]?stamp|date|date[ _/]?time))"
      R"(([ _]?[(\[][^)\]]*[)\]]|[ _](s|sec|secs|seconds|ms|us|ns|utc))?)",
      std::regex::icase);
  return !name.starts_with("T ") && name != "T" && !name.starts_with("T(") &&
         !name.starts_with("T[") && matches(name, pattern);  // a capital T is a temperature
}

bool is_time_value(std::string_view cell) {
  static const std::regex pattern(
      R"((\d{1,4}[-/. ](\d{1,2}|[a-z]{3,9})[-/. ]\d{1,4}|[a-z]{3,9} \d{1,2},? \d{4})([ T,].*)?)"
      R"(|\d{1,2}:\d\d([:.,]\d+)*( ?[ap]m)?)",
      std::regex::icase);
  return matches(cell, pattern);
}

bool is_bookkeeping(const std::string& name, const Config& config) {
  for (const ColumnChoice* choice :
       {&config.variables, &config.target_variables, &config.label_column}) {
    const auto* named = std::get_if<std::vector<std::string>>(choice);
    if (named != nullptr && std::ranges::count(*named, name) > 0) return false;
  }
  if (is_time_name(name)) return true;
  if (config.task_type != "radar_classification") return false;
  // These parts of a name are ModelZoo's rule for radar recordings.
  static const std::regex radar("session|recording|time|track|tid|classification",
                                std::regex::icase);
  return std::regex_search(name.substr(0, 200), radar);
}

std::vector<size_t> choose_columns(const ColumnChoice& choice, size_t count,
                                   std::span<const std::string> names, const std::string& where,
                                   const std::string& key) {
  std::vector<size_t> columns;
  if (const auto* wanted = std::get_if<std::vector<std::string>>(&choice)) {
    const ColumnIndex index(names);
    for (const std::string& name : *wanted) columns.push_back(index.find(name, where, key));
  } else if (const auto* indices = std::get_if<std::vector<int64_t>>(&choice)) {
    columns.assign(indices->begin(), indices->end());
  } else {
    const auto* leading = std::get_if<int64_t>(&choice);
    columns.resize(leading == nullptr ? count : *leading);
    std::iota(columns.begin(), columns.end(), 0);
  }
  if (columns.empty()) reject("{}: has no column but time; check dataset.separator", where);
  if (const size_t needed = std::ranges::max(columns) + 1; needed > count) {
    reject("{}: has {} data column{}, but {} needs {}; correct the file or that key", where, count,
           count == 1 ? "" : "s", key, needed);
  }
  return columns;
}

namespace {

ColumnPlan plan_for_training(const Config& config, Task task, bool has_label, size_t count,
                             std::span<const std::string> names, const std::string& where,
                             Series& series) {
  const auto choose = [&](const ColumnChoice& choice, const std::string& key) {
    return choose_columns(choice, count, names, where, key);
  };
  ColumnPlan plan;
  plan.channels = choose(config.variables, feature_key("variables"));
  std::vector<size_t> answers;  // what the model is to find, and so must not be given
  if (task == Task::forecasting) {
    plan.targets = is_given(config.target_variables) || config.is_modelzoo()
                       ? choose(config.target_variables, feature_key("target_variables"))
                       : plan.channels;
  } else if (task == Task::regression && is_given(config.target_variables)) {
    answers = choose(config.target_variables, feature_key("target_variables"));
  } else if (task == Task::regression || has_label) {
    answers = is_given(config.label_column) ? choose(config.label_column, "dataset.label_column")
                                            : std::vector{count - 1};
  }
  if (task == Task::regression) {
    plan.targets = answers;
  } else if (!answers.empty()) {
    if (answers.size() > 1) config.reject("dataset.label_column", "name one column");
    plan.label = answers[0];
  }
  for (const size_t answer : answers) {
    if (std::erase(plan.channels, answer) > 0 && is_given(config.variables)) {
      series.notes.push_back(fmt::format(
          "data column {} is what is predicted, so it is no input, though `variables` has it",
          answer));
    }
  }
  if (plan.channels.empty()) {
    reject(
        "{}: has no column to learn from besides what is predicted; check dataset.separator and {}",
        where, feature_key("variables"));
  }
  if (task != Task::forecasting && plan.channels.size() + answers.size() < count) {
    series.notes.push_back(fmt::format("used {} of {} data columns, as `variables` says",
                                       plan.channels.size() + answers.size(), count));
  }

  return plan;
}

// By their names where both sides have some. The answers' columns may be there or not.
std::vector<size_t> known_channels(const Config& config, const KnownInput& known, size_t count,
                                   std::span<const std::string> names, const std::string& where,
                                   Series& series) {
  const int64_t extra = static_cast<int64_t>(count) - known.channels;
  const bool is_too_wide = extra > known.answer_columns && !is_given(config.variables);
  if (!names.empty() && !known.channel_names.empty()) {
    const ColumnIndex index(names);
    const auto is_there = [&](const std::string& name) { return index.contains(name); };
    if (is_too_wide || !std::ranges::all_of(known.channel_names, is_there)) {
      reject("{}: has the columns {}, but the model takes {}; give the file those", where, names,
             known.channel_names);
    }
    return choose_columns(known.channel_names, count, names, where, "the model");
  }
  if (extra == 0) {
    // Indices that reach further are of a wider file, from which these columns were taken.
    const auto* order = std::get_if<std::vector<int64_t>>(&config.variables);
    const bool reorders = order != nullptr && std::cmp_less(std::ranges::max(*order), count);
    return choose_columns(reorders ? config.variables : ColumnChoice(), count, names, where,
                          "the model");
  }
  std::vector<size_t> channels;
  if (extra > 0 && !is_too_wide) {
    const Task task =
        known.task == Task::forecasting ? Task::anomaly_detection : known.task;  // no answers
    channels =
        plan_for_training(config, task, known.answer_columns > 0, count, names, where, series)
            .channels;
  }
  if (std::ssize(channels) != known.channels)
    reject("{}: has {} data columns, but the model takes {}; give the file those", where, count,
           known.channels);
  return channels;
}

}  // namespace

ColumnPlan plan_columns(const Config& config, bool has_label, size_t count,
                        std::span<const std::string> names, const std::string& where,
                        Series& series) {
  ColumnPlan plan;
  if (config.predicts) {
    plan.channels = known_channels(config, *config.predicts, count, names, where, series);
  } else {
    plan = plan_for_training(config, config.task, has_label, count, names, where, series);
  }
  for (const size_t column : plan.channels) {
    if (!names.empty()) series.names.push_back(names[column]);
  }
  for (const size_t column : plan.targets) {
    series.target_names.push_back(names.empty() ? std::to_string(column) : names[column]);
  }
  series.channels = std::ssize(plan.channels);
  series.target_count = std::ssize(plan.targets);
  series.values.resize(series.channels * series.length);
  series.targets.resize(series.target_count * series.length);
  if (plan.label) series.row_labels.resize(series.length);
  return plan;
}

}  // namespace trainhost
