#include "data/corpus_builder.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "data/choices.hpp"
#include "data/resampling.hpp"
#include "failure.hpp"
#include "text/suggestion.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

bool is_normal(const std::string& label, const Config& config) {
  const std::string word = lowercase(label);
  if (!config.normal_class.empty()) return word == lowercase(config.normal_class);
  return word == "normal" || word == "0" || word == "false" || word == "ok" || word == "good";
}

// Where each of `usual` is among a file's `own` names.
std::vector<int64_t> positions_of(const std::vector<std::string>& usual,
                                  const std::vector<std::string>& own, const std::string& file,
                                  const char* what) {
  std::multimap<std::string, int64_t> left;
  for (int64_t i = 0; i < std::ssize(own); ++i) left.emplace(lowercase(own[i]), i);
  std::vector<int64_t> positions;
  for (const std::string& name : usual) {
    const auto [found, end] = left.equal_range(lowercase(name));
    if (found == end || usual.size() != own.size()) {
      reject("{}: has the {} {}, but the training data has {}; give all files the same names", file,
             what, own, usual);
    }
    positions.push_back(found->second);
    left.erase(found);
  }
  return positions;
}

std::string describe_form(const sdk::Shape& shape, size_t targets, bool has_row_targets) {
  std::string form = shape.empty() ? "series" : "samples of shape " + sdk::describe(shape);
  if (targets > 0)
    form += fmt::format(" with {} targets{}", targets, has_row_targets ? " a row" : "");
  return form;
}

}  // namespace

void CorpusBuilder::start_file(const DataFile& file) {
  file_ = &file;
  corpus_.sources.push_back(file.name);
  has_class_folders_ |= file.label.has_value();
}

void CorpusBuilder::match_channels(Series& series) {
  if (series.channels != corpus_.channels) {
    reject(
        "{}: has {} data columns, but {} has {}; give all files the same columns, or choose "
        "some with {}",
        file_->name, series.channels, corpus_.sources.front(), corpus_.channels,
        feature_key("variables"));
  }
  std::vector<std::string>& names = corpus_.channel_names;
  if (names.empty()) names = series.names;
  if (series.names.empty() || series.names == names) return;

  Store<float> ordered;
  for (const int64_t channel : positions_of(names, series.names, file_->name, "columns")) {
    ordered.append(std::span(series.values).subspan(channel * series.length, series.length));
  }
  series.values = std::move(ordered);
}

void CorpusBuilder::match_targets(Series& series) const {
  // Without a header, a target's name is its column's number.
  const auto is_number = [](const std::string& name) { return parse_real(name).has_value(); };
  if (series.target_names == corpus_.target_names ||
      std::ranges::all_of(series.target_names, is_number) ||
      std::ranges::all_of(corpus_.target_names, is_number)) {
    return;
  }
  const std::vector<int64_t> order =
      positions_of(corpus_.target_names, series.target_names, file_->name, "targets");
  Store<float> ordered;
  for (size_t row = 0; row < series.targets.size(); row += order.size()) {
    for (const int64_t target : order) ordered.push_back(series.targets[row + target]);
  }
  series.targets = std::move(ordered);
}

void CorpusBuilder::downsample(Series& series) const {
  if (!config_.has_transform("Downsample")) return;
  if (config_.resampling == "plain") {
    keep_every(series, std::llround(config_.downsample_ratio()));
  } else {
    resample(series, config_.downsample_ratio(), file_->name);
  }
}

void CorpusBuilder::prepare(Series& series, const sdk::Shape& shape, bool has_row_targets) {
  for (size_t i = series.target_names.size(); std::cmp_less(i, series.target_count); ++i) {
    series.target_names.push_back(std::to_string(i));
  }
  if (corpus_.recordings.empty()) {
    corpus_.channels = series.channels;
    corpus_.fixed_shape = shape;
    if (corpus_.target_names.empty()) corpus_.target_names = series.target_names;
    corpus_.has_row_targets = has_row_targets;
  }
  const auto inner = [](const sdk::Shape& each) {
    return std::span(each).subspan(each.empty() ? 0 : 1);
  };
  if (shape.size() != corpus_.fixed_shape.size() ||
      !std::ranges::equal(inner(shape), inner(corpus_.fixed_shape)) ||
      series.target_count != std::ssize(corpus_.target_names) ||
      has_row_targets != corpus_.has_row_targets) {
    reject(
        "{}: holds {}, but {} holds {}; give all the data one form", file_->name,
        describe_form(shape, series.target_count, has_row_targets), corpus_.sources.front(),
        describe_form(corpus_.fixed_shape, corpus_.target_names.size(), corpus_.has_row_targets));
  }
  match_targets(series);
  match_channels(series);
  if (config_.scale != 1) {
    for (float& value : series.values)
      value = checked_float(value / config_.scale, [&] { return file_->name + ", after scale,"; });
  }
  for (const std::string& note : series.notes) notes_.add(note, file_->name);
}

int64_t CorpusBuilder::number_of(const std::string& label) {
  const int64_t number = numbers_.try_emplace(label, numbers_.size()).first->second;
  if (config_.task != Task::anomaly_detection) return number;
  return is_normal(label, config_) ? 0 : 1;
}

std::vector<int64_t> CorpusBuilder::numbers_of(const Series& series) {
  std::vector<int64_t> numbers;
  numbers.reserve(series.labels.size());
  for (const std::string& label : series.labels) numbers.push_back(number_of(label));
  if (!numbers.empty()) return numbers;
  if (!file_->label && config_.task == Task::classification) {
    reject("{}: has no class; put each class's files in a folder named after it", file_->name);
  }
  return {file_->label ? number_of(*file_->label) : 0};
}

void CorpusBuilder::add(const Series& series, int64_t first, int64_t length, int64_t row,
                        int64_t label) {
  corpus_.recordings.push_back({corpus_.values.size(), length, label, corpus_.sources.size() - 1,
                                row, corpus_.targets.size(), file_->place});
  for (int64_t channel = 0; channel < series.channels; ++channel) {
    const int64_t start = (channel * series.length) + first;
    if (length == 1) {
      corpus_.values.push_back(series.values[start]);
    } else {
      corpus_.values.append(std::span(series.values).subspan(start, length));
    }
  }
  corpus_.targets.append(
      std::span(series.targets)
          .subspan(first * series.target_count,
                   (corpus_.has_row_targets ? length : 1) * series.target_count));
}

void CorpusBuilder::add_rows(Series series) {
  const bool framed = is_framed(config_);
  std::vector<int64_t> numbers = numbers_of(series);
  downsample(series);
  if (framed && config_.task == Task::anomaly_detection && !series.row_labels.empty()) {
    series.target_count = 1;
    for (const uint32_t label : series.row_labels)
      series.targets.push_back(static_cast<float>(numbers[label]));
    series.row_labels = {};
    numbers = {0};
  }
  const auto label_of = [&](int64_t row) {
    return numbers[series.row_labels.empty() ? 0 : series.row_labels[row]];
  };
  const bool is_table = config_.predicts ? config_.predicts->is_table : !framed && !file_->label;
  prepare(series, is_table ? sdk::Shape{series.channels} : sdk::Shape(),
          !is_table && series.target_count > 0);
  corpus_.is_table = is_table;
  if (corpus_.values.empty()) corpus_.values.reserve(series.values.size());
  if (is_table && corpus_.recordings.empty()) corpus_.recordings.reserve(series.length);
  if (!is_table && series.row_labels.empty()) {
    add(series, 0, series.length, -1, numbers[0]);
    return;
  }
  corpus_.has_runs = !is_table;
  for (int64_t first = 0, end = 1; first < series.length; first = end++) {
    while (!is_table && end < series.length && label_of(end) == label_of(first)) ++end;
    add(series, first, end - first, first, label_of(first));
  }
}

void CorpusBuilder::add_sample(Series sample, int64_t row, const sdk::Shape& shape) {
  if (config_.task == Task::forecasting ||
      (config_.task == Task::regression && sample.targets.empty())) {
    reject("{}: has no targets for {}; give tables, with a row a time step", file_->name,
           task_name(config_.task));
  }
  if (shape.size() < 2) downsample(sample);
  prepare(sample, shape, false);
  add(sample, 0, sample.length, row, numbers_of(sample)[0]);
}

// Folders' names sort by their bytes, as in ModelZoo, and numbers in a file by their values.
std::vector<std::string> CorpusBuilder::sorted_labels() const {
  std::vector<std::string> labels;
  labels.reserve(numbers_.size());
  for (const auto& [label, number] : numbers_) labels.push_back(label);
  const auto is_number = [](const std::string& label) {
    return std::isfinite(parse_real(label).value_or(NAN));
  };
  if (!has_class_folders_ && std::ranges::all_of(labels, is_number)) {
    std::ranges::stable_sort(labels, {}, parse_real);
  }
  return labels;
}

void CorpusBuilder::check_labels() const {
  if (config_.task != Task::classification || has_class_folders_) return;
  std::vector<std::string> labels(numbers_.size());
  for (const auto& [label, number] : numbers_) labels[number] = label;
  std::vector<int64_t> counts(labels.size());
  for (const Recording& each : corpus_.recordings)
    counts[each.label] += corpus_.has_runs ? each.length : 1;
  check_labels_are_classes(config_, labels, counts);
}

Corpus CorpusBuilder::finish(const std::vector<std::string>& labels) {
  const std::vector<std::string> found = sorted_labels();
  if (config_.task == Task::anomaly_detection && !found.empty() && !config_.scores_only &&
      std::ranges::none_of(found,
                           [&](const std::string& label) { return is_normal(label, config_); })) {
    config_.reject("dataset.normal_class", "no class is known to be the normal one; " +
                                               suggest(config_.normal_class, found));
  }
  if (config_.task != Task::classification) return std::move(corpus_);

  std::vector<bool> trained(found.size());
  for (const Recording& recording : corpus_.recordings) {
    if (recording.place == Place::open || recording.place == Place::training)
      trained[recording.label] = true;
  }
  corpus_.labels = labels;
  for (const std::string& label : found) {
    if (labels.empty() && trained[numbers_.at(label)]) corpus_.labels.push_back(label);
  }
  std::vector<int64_t> renumbered(found.size(), -1);
  for (int64_t index = 0; index < std::ssize(corpus_.labels); ++index) {
    if (numbers_.contains(corpus_.labels[index]))
      renumbered[numbers_.at(corpus_.labels[index])] = index;
  }
  std::erase_if(corpus_.recordings,
                [](const Recording& each) { return each.place == Place::left_out; });
  for (Recording& recording : corpus_.recordings) {
    if (renumbered[recording.label] < 0) {
      const std::string& label = *std::ranges::find(
          found, recording.label, [&](const std::string& each) { return numbers_.at(each); });
      reject("{}: the training data has no class {}; {}", corpus_.name_of(recording), quote(label),
             suggest(label, corpus_.labels));
    }
    recording.label = renumbered[recording.label];
  }
  return std::move(corpus_);
}

}  // namespace trainhost
