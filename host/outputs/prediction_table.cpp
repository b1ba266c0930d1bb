#include "outputs/prediction_table.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/text.hpp"
#include "data/label_sets.hpp"
#include "data/step_places.hpp"

namespace trainhost {

PredictionTable::PredictionTable(const InferenceSettings& config, const Dataset& dataset,
                                 bool is_dated)
    : config_(config),
      dataset_(dataset),
      provenance_(dataset.provenance),
      is_dated_(is_dated),
      has_truths_(config.infers() && !provenance_.truths.empty()) {
  const Roles& roles = dataset.roles;
  std::vector<std::string> keys;
  for (const size_t column : roles.keys()) keys.push_back(roles.name_of(column));
  if (std::ranges::any_of(provenance_.origins,
                          [](const Origin& origin) { return origin.key != 0; }))
    key_name_ = fmt::format("{}", fmt::join(keys, " / "));
  const std::vector<size_t> times = roles.with(Role::time);
  if (std::ranges::any_of(provenance_.facts,
                          [](const RowFact& fact) { return !std::isnan(fact.time); }))
    time_name_ = times.size() == 1 ? roles.name_of(times[0]) : "time";
  numbers_steps_ =
      dataset.task.labels_steps() && std::ranges::any_of(provenance_.origins, &Origin::is_sample);
}

std::string PredictionTable::header(const Predictions& predictions) const {
  const bool has_label = dataset_.task.predicts_labels();
  const std::string label = dataset_.task.is_multilabel() ? "labels" : "label";
  const std::span<const std::string> all = predictions.columns;
  std::vector<std::string> names{"file"};
  const auto add_key_and_time = [&] {
    for (const std::string& name : {key_name_, time_name_}) {
      if (!name.empty())
        names.push_back(std::ranges::count(names, name) > 0 ? "its " + name : name);
    }
  };
  if (is_dated_) {
    add_key_and_time();
    names.emplace_back("step");
    for (std::string name : all.first(all.size() / config_.forecast_horizon))
      names.push_back(name.erase(name.rfind("+1"), 2));
  } else {
    names.emplace_back("row");
    if (numbers_steps_) names.emplace_back("step");
    if (has_label) names.push_back(label);
    for (const std::string& name : all) names.push_back(has_label ? "p(" + name + ")" : name);
    add_key_and_time();
    const size_t count = dataset_.target_names.size();
    if (has_truths_ && count == 0) names.push_back("true " + label);
    for (size_t answer = 0; has_truths_ && count > 0 && std::cmp_less(answer, dataset_.answers);
         ++answer)
      names.push_back("true " + all[answer * (all.size() / dataset_.answers)]);
  }
  std::ranges::transform(names, names.begin(), csv_cell);
  return fmt::format("{}\n", fmt::join(names, ","));
}

// A float's digits, unless the target is far from 0 beside its spread.
void PredictionTable::add_number(double value, size_t target, std::string& text) const {
  const Scaling& scaling = dataset_.target_scaling;
  text += ',';
  if (std::isnan(value)) return;
  if (config_.infers() && !scaling.scale.empty() &&
      std::abs(scaling.offset[target]) > 1000 * scaling.scale[target]) {
    fmt::format_to(std::back_inserter(text), "{:.15g}", value);
  } else {
    fmt::format_to(std::back_inserter(text), "{}", static_cast<float>(value));
  }
}

std::string PredictionTable::time_of(const Origin& origin, int64_t ahead) const {
  if (origin.fact < 0) return "";
  const Cadence& cadence = dataset_.roles.cadence;
  const int64_t known = std::min<int64_t>(ahead, origin.facts_after);
  const double time = provenance_.facts[origin.fact + known].time;
  return format_time(known == ahead || std::isnan(time) ? time : cadence.after(time, ahead - known),
                     cadence.form);
}

double PredictionTable::truth_of(int64_t fact, size_t answer) const {
  const size_t place = (fact * std::max<size_t>(dataset_.target_names.size(), 1)) + answer;
  return fact >= 0 && place < provenance_.truths.size() ? provenance_.truths[place] : std::nan("");
}

void PredictionTable::add_truths(const Origin& origin, std::string& text) const {
  const size_t count = dataset_.target_names.size();
  if (count == 0) {
    const double label = truth_of(origin.fact, 0);
    std::string truth = std::isnan(label) ? "" : provenance_.texts[static_cast<size_t>(label)];
    if (dataset_.task.is_multilabel())
      truth = fmt::format("{}", fmt::join(tags_in(truth, config_), ";"));
    text += "," + csv_cell(truth);
    return;
  }
  for (size_t answer = 0; std::cmp_less(answer, dataset_.answers); ++answer) {
    const size_t ahead = dataset_.task.forecasts() ? (answer / count) + 1 : 0;
    // A whole sample has one fact, and a frame one for each row.
    const bool is_mean =
        ahead == 0 && config_.target_at == "mean" && dataset_.roles.has(Role::target);
    const int64_t rows =
        !is_mean ? 1
                 : std::clamp<int64_t>(
                       std::llround(static_cast<double>(
                                        dataset_.frame_size +
                                        ((config_.num_frame_concat - 1) * dataset_.hop) - 1) *
                                    config_.downsample_ratio()) +
                           1,
                       1, std::max<int64_t>(origin.fact + 1, 1));
    double sum = ahead > origin.facts_after || origin.fact < 0 ? std::nan("") : 0;
    for (int64_t back = 0; back < rows; ++back)
      sum += truth_of(origin.fact + static_cast<int64_t>(ahead) - back, answer % count);
    add_number(sum / static_cast<double>(rows), answer % count, text);
  }
}

std::string PredictionTable::label_of(const Predictions& predictions,
                                      std::span<const double> values) const {
  if (!dataset_.task.is_multilabel())
    return predictions.columns[std::ranges::max_element(values) - values.begin()];
  std::vector<std::string> labels;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] > 0.5) labels.push_back(predictions.columns[i]);
  }
  return fmt::format("{}", fmt::join(labels, ";"));
}

void PredictionTable::add_steps(const Window& window, const Predictions& predictions,
                                std::span<const double> values, std::string& text) const {
  Origin origin = *provenance_.find(window.offset);
  const std::string file = csv_cell(dataset_.sources[origin.source].name);
  const std::vector<StepPlace> places = step_places(config_, dataset_, window);
  for (size_t step = window.label; step < places.size(); ++step) {
    const auto own = values.subspan(step * dataset_.answers, dataset_.answers);
    origin.fact = places[step].fact;
    fmt::format_to(std::back_inserter(text), "{},{}", file, places[step].row);
    if (numbers_steps_) text += "," + std::to_string(places[step].step);
    text += "," + csv_cell(label_of(predictions, own));
    for (const double value : own) add_number(value, 0, text);
    if (!key_name_.empty()) text += "," + csv_cell(provenance_.texts[origin.key]);
    if (!time_name_.empty()) text += "," + time_of(origin, 0);
    if (has_truths_) add_truths(origin, text);
    text += '\n';
  }
}

void PredictionTable::add(const Window& window, const Predictions& predictions,
                          std::span<const double> values, std::string& text) const {
  if (dataset_.task.labels_steps()) return add_steps(window, predictions, values, text);
  const Origin& origin = *provenance_.find(window.offset);
  const size_t count = std::max<size_t>(dataset_.target_names.size(), 1);
  const size_t each = std::max<size_t>(values.size() / dataset_.answers, 1);  // with its interval
  const auto add_values = [&](std::span<const double> some) {
    for (size_t i = 0; i < some.size(); ++i) add_number(some[i], i / each % count, text);
  };
  const auto add_key_and_time = [&](int64_t ahead) {
    if (!key_name_.empty()) text += "," + csv_cell(provenance_.texts[origin.key]);
    if (!time_name_.empty()) text += "," + time_of(origin, ahead);
  };
  const std::string file = csv_cell(dataset_.sources[origin.source].name);
  for (int64_t step = 0; is_dated_ && step < config_.forecast_horizon; ++step) {
    text += file;
    add_key_and_time(step + 1);
    text += "," + std::to_string(step + 1);
    add_values(values.subspan(step * each * count, each * count));
    text += '\n';
  }
  if (is_dated_) return;
  fmt::format_to(std::back_inserter(text), "{},{}", file, origin.row);
  if (dataset_.task.predicts_labels()) text += "," + csv_cell(label_of(predictions, values));
  add_values(values);
  add_key_and_time(dataset_.task.forecasts() ? 1 : 0);
  if (has_truths_) add_truths(origin, text);
  text += '\n';
}

}  // namespace trainhost
