#include "data/corpus_builder.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "data/features/frame_chain.hpp"
#include "data/label_sets.hpp"
#include "data/quantities.hpp"
#include "data/resampling.hpp"

namespace trainhost {
namespace {

bool is_normal(const std::string& label, const DataSettings& config) {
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

// Where values are this many times their spread, a float has under ten bits for their differences.
constexpr double kFarFromZero = 0x1p14;

std::vector<double> origins_of(std::span<const Store<double>> columns, const Scaling& trained,
                               const auto& is_number) {
  std::vector<double> origins(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    double low = INFINITY;
    double high = -low;
    if (i < trained.offset.size()) {
      low = trained.offset[i];
      high = low + (trained.scale[i] / 2);
    } else if (is_number(i)) {
      for (const double value : columns[i]) {
        low = std::min(low, value);
        high = std::max(high, value);
      }
    }
    if (high > low && std::abs(low) > kFarFromZero * (high - low)) origins[i] = low;
  }
  if (std::ranges::count(origins, 0) == std::ssize(origins)) origins.clear();
  return origins;
}

}  // namespace

void CorpusBuilder::set_origins(std::span<const Store<double>> inputs,
                                std::span<const Store<double>> targets) {
  // Only a normalisation that follows at once takes an origin out again.
  const bool is_fitted = config_.scores_only
                             ? !trained_inputs_.offset.empty()
                             : config_.normalize != "none" && config_.normalize != "per_sample";
  if (!corpus_.recordings.empty() || !config_.infers() || !is_fitted) return;
  if (!config_.predicts)
    corpus_.target_origins = origins_of(targets, trained_targets_, [](size_t) { return true; });
  if (config_.scale != 1 || has_frame_transforms(config_) || config_.augmenters ||
      config_.gain_variations || config_.unequal_lengths == "pad" ||
      config_.unequal_lengths == "trim")
    return;
  corpus_.input_origins = origins_of(inputs, trained_inputs_, [&](size_t channel) {
    return corpus_.kind_of(static_cast<int64_t>(channel)) == ColumnKind::number;
  });
}

void CorpusBuilder::start_file(const DataFile& file) {
  file_ = file;
  file_group_ = corpus_.texts.code_of(file.group);
  corpus_.sources.push_back(file.name);
  corpus_.paths.push_back(file.path.string());
  has_class_folders_ |= file.label.has_value();
}

void CorpusBuilder::match_channels(Series& series) {
  if (series.channels != corpus_.channels) {
    reject(
        "{}: has {} data columns, but {} has {}; give all files the same columns, or choose "
        "some with {}",
        file_.name, series.channels, corpus_.sources.front(), corpus_.channels,
        feature_key("variables"));
  }
  std::vector<std::string>& names = corpus_.channel_names;
  if (names.empty()) names = series.names;
  if (series.names.empty() || series.names == names) return;

  Store<float> ordered;
  for (const int64_t channel : positions_of(names, series.names, file_.name, "columns")) {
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
      positions_of(corpus_.target_names, series.target_names, file_.name, "targets");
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
    resample(series, config_.downsample_ratio(), file_.name);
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
        "{}: holds {}, but {} holds {}; give all the data one form", file_.name,
        describe_form(shape, series.target_count, has_row_targets), corpus_.sources.front(),
        describe_form(corpus_.fixed_shape, corpus_.target_names.size(), corpus_.has_row_targets));
  }
  match_targets(series);
  match_channels(series);
  shift_and_scale(series);
  for (const std::string& text : series.notes) note(text);
}

void CorpusBuilder::shift_and_scale(Series& series) const {
  const auto origin = [&](const std::vector<double>& origins, size_t i) {
    return series.is_shifted || i >= origins.size() ? 0 : origins[i];
  };
  for (int64_t channel = 0; channel < series.channels; ++channel) {
    const ColumnKind kind = corpus_.kind_of(channel);
    const double scale =
        kind == ColumnKind::category || kind == ColumnKind::date ? 1 : config_.scale;
    const double shift = origin(corpus_.input_origins, channel);
    if (scale == 1 && shift == 0) continue;
    for (float& value : std::span(series.values).subspan(channel * series.length, series.length)) {
      if (!std::isnan(value))
        value =
            checked_float((value - shift) / scale, [&] { return file_.name + ", after scale,"; });
    }
  }
  for (size_t i = 0; !corpus_.target_origins.empty() && i < series.targets.size(); ++i)
    series.targets[i] = static_cast<float>(series.targets[i] -
                                           origin(corpus_.target_origins, i % series.target_count));
}

size_t CorpusBuilder::add_facts(const Series& series) {
  const size_t first = corpus_.facts.size();
  corpus_.facts.append(series.facts);
  if (series.truths.empty()) return first;
  const size_t width = series.truths.size() / series.facts.size();
  while (corpus_.truths.size() < first * width) corpus_.truths.push_back(std::nan(""));
  corpus_.truths.append(series.truths);
  return first;
}

int64_t CorpusBuilder::number_of(const std::string& label) {
  if (config_.task.labels_steps() && label.empty()) return -1;
  const int64_t number = numbers_.try_emplace(label, numbers_.size()).first->second;
  // The number becomes a float, and a class takes an output at every step.
  const int64_t most = config_.task.labels_steps() ? 10'000 : 1 << 24;
  if (config_.task.has_label_targets() && number >= most) {
    reject("{}: has over {} different labels; name the column of labels in dataset.label_column",
           file_.name, format_count(most));
  }
  if (!config_.task.reconstructs()) return number;
  return is_normal(label, config_) ? 0 : 1;
}

std::vector<int64_t> CorpusBuilder::numbers_of(const Series& series) {
  std::vector<int64_t> numbers;
  numbers.reserve(series.labels.size());
  for (const std::string& label : series.labels) numbers.push_back(number_of(label));
  if (!numbers.empty()) return numbers;
  if (config_.predicts) return {0};
  if (!file_.label && config_.task.classifies()) {
    reject("{}: has no class; put each class's files in a folder named after it", file_.name);
  }
  return {file_.label ? number_of(*file_.label) : 0};
}

void CorpusBuilder::take_as_targets(std::vector<int64_t>& numbers, Series& series) {
  series.target_count = 1;
  if (series.row_labels.empty()) series.targets.push_back(static_cast<float>(numbers[0]));
  for (const uint32_t label : series.row_labels)
    series.targets.push_back(static_cast<float>(numbers[label]));
  series.row_labels = {};
  numbers = {0};
}

const std::vector<std::string>& CorpusBuilder::name_labels(std::vector<std::string> names) {
  const size_t count = names.size();
  // label_map may have merged a trained model's columns.
  if (label_columns_.empty()) {
    const bool is_trained = !corpus_.labels.empty() && config_.label_map.empty();
    label_columns_ = std::move(names);
    if (is_trained) label_columns_ = corpus_.labels;
  }
  if (count != label_columns_.size()) {
    reject("{}: has columns for {} labels, but the training data has {}; give it one for each",
           file_.name, count, label_columns_.size());
  }
  return label_columns_;
}

Recording& CorpusBuilder::add(const Series& series, int64_t first, int64_t length, int64_t row,
                              int64_t label) {
  Recording& added = corpus_.recordings.emplace_back(
      Recording{corpus_.values.size(), length, label, corpus_.sources.size() - 1, row,
                corpus_.targets.size(), file_.place});
  added.series = series_;
  added.key = series.keys.empty() ? 0 : series.keys[0];
  added.group = series.groups.empty() ? file_group_ : series.groups[0];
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
  return added;
}

void CorpusBuilder::add_samples(Series rows) {
  std::vector<int64_t> numbers = numbers_of(rows);
  if (config_.resampling == "plain" && config_.has_transform("Downsample")) {
    downsample(rows);
    rows.facts = {};
    rows.truths = {};
    rows.keys = rows.groups = {};
  }
  if (config_.task.has_label_targets()) take_as_targets(numbers, rows);
  prepare(rows, {rows.channels}, false);
  corpus_.is_table = true;
  const size_t fact = add_facts(rows);
  const size_t start = corpus_.values.size();
  corpus_.values.resize(start + rows.values.size());
  // The copy goes in tiles, so that neither side's cache lines are fetched for one value.
  constexpr int64_t kTile = 256;
  for (int64_t first = 0; first < rows.length; first += kTile) {
    for (int64_t channel = 0; channel < rows.channels; ++channel) {
      const float* from = &rows.values[channel * rows.length];
      float* to = &corpus_.values[start + channel];
      for (int64_t row = first; row < std::min(first + kTile, rows.length); ++row)
        to[row * rows.channels] = from[row];
    }
  }
  if (corpus_.recordings.empty()) corpus_.recordings.reserve(rows.length);
  for (int64_t row = 0; row < rows.length; ++row) {
    corpus_.recordings.push_back({start + (row * rows.channels), 1,
                                  numbers[rows.row_labels.empty() ? 0 : rows.row_labels[row]],
                                  corpus_.sources.size() - 1,
                                  rows.facts.empty() ? row : rows.facts[row].row,
                                  corpus_.targets.size() + (row * rows.target_count), file_.place,
                                  false, ++series_, rows.keys.empty() ? 0 : rows.keys[row],
                                  rows.groups.empty() ? file_group_ : rows.groups[row],
                                  rows.facts.empty() ? 0U : 1U, fact + row});
  }
  corpus_.targets.append(rows.targets);
}

void CorpusBuilder::add_stretch(Series series) {
  const bool framed = is_framed(config_);
  const int64_t rows = series.length;
  std::vector<int64_t> numbers = numbers_of(series);
  downsample(series);
  if (config_.task.has_label_targets() ||
      (framed && config_.task.reconstructs() && !series.row_labels.empty()))
    take_as_targets(numbers, series);
  const auto label_of = [&](int64_t row) {
    return numbers[series.row_labels.empty() ? 0 : series.row_labels[row]];
  };
  prepare(series, {}, series.target_count > 0);
  corpus_.is_table = false;
  if (!series.goes_on) ++series_;
  if (corpus_.values.empty()) corpus_.values.reserve(series.values.size());
  if (config_.predicts && file_.label && series.truths.empty()) {
    for (int64_t row = std::ssize(series.facts); row < rows; ++row)
      series.facts.push_back({row, std::nan("")});
    series.truths.resize(series.facts.size());
    std::ranges::fill(series.truths, corpus_.texts.code_of(*file_.label));
  }
  const size_t fact = add_facts(series);
  corpus_.has_runs |= !series.row_labels.empty();
  for (int64_t first = 0, end = 1; first < series.length; first = end++) {
    while (end < series.length && label_of(end) == label_of(first)) ++end;
    const int64_t start = std::min<int64_t>(
        rows - 1, std::llround(static_cast<double>(first) * config_.downsample_ratio()));
    const int64_t row = series.facts.empty() ? start : series.facts[start].row;
    Recording& added = add(series, first, end - first,
                           row == 0 && series.row_labels.empty() ? -1 : row, label_of(first));
    added.is_stretch = true;
    if (series.facts.empty()) continue;
    added.fact = fact + start;
    added.fact_count = series.facts.size() - start;
  }
}

void CorpusBuilder::add_sample(Series sample, int64_t row, const sdk::Shape& shape) {
  const Task& task = config_.predicts ? config_.predicts->task : config_.task;
  if (config_.task.has_label_targets() &&
      (task.labels_steps() ? sample.row_labels.empty() : sample.labels.empty())) {
    reject("{}: has no labels for {}; give tables with a dataset.label_column, or arrays x and y",
           file_.name, task.name);
  }
  if (!sample.labels.empty() && !task.has_label_targets()) {
    const std::optional<std::string> label = config_.mapped_label(sample.labels[0]);
    if (!label && !config_.predicts) return;
    sample.labels[0] = label.value_or("");
  }
  if (config_.predicts) {
    const std::string truth = sample.labels.empty() ? file_.label.value_or("") : sample.labels[0];
    if (!truth.empty()) {
      sample.truths.push_back(config_.predicts->task.regresses() ? parse_real(truth).value_or(NAN)
                                                                 : corpus_.texts.code_of(truth));
    }
    sample.labels.clear();
    // A file's frames go by their rows, and the samples within a file by their places.
    for (int64_t i = 0;
         !sample.truths.empty() && i < (row < 0 && shape.empty() ? sample.length : 1); ++i) {
      sample.facts.push_back({row < 0 ? i : row, std::nan("")});
      if (i > 0) sample.truths.push_back(sample.truths[0]);
    }
  }
  if (config_.task.forecasts() || (config_.task.regresses() && sample.targets.empty())) {
    reject("{}: has no targets for {}; give tables, with a row a time step", file_.name,
           config_.task.name);
  }
  if (shape.size() < 2) downsample(sample);
  std::vector<int64_t> numbers = numbers_of(sample);
  if (config_.task.has_label_targets()) take_as_targets(numbers, sample);
  prepare(sample, shape, config_.task.labels_steps());
  ++series_;
  Recording& added = add(sample, 0, sample.length, row, numbers[0]);
  added.fact = add_facts(sample);
  added.fact_count = sample.facts.size();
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
  if (!config_.task.classifies() || has_class_folders_) return;
  std::vector<std::string> labels(numbers_.size());
  for (const auto& [label, number] : numbers_) labels[number] = label;
  if (!config_.scores_only) warn_of_tags(labels);
  check_labels_are_classes(config_, corpus_, labels);
}

// A class that only held-out data has is the one training class that it folds to.
void CorpusBuilder::match_spellings(std::vector<int64_t>& renumbered) const {
  std::multimap<std::string, int64_t> classes;
  for (int64_t index = 0; index < std::ssize(corpus_.labels); ++index)
    classes.emplace(folded_text(corpus_.labels[index]), index);
  bool has_warned = false;
  for (const auto& [label, number] : numbers_) {
    const auto [first, end] = classes.equal_range(folded_text(label));
    if (first == end) continue;
    const std::string& usual = corpus_.labels[first->second];
    if (renumbered[number] < 0 && std::next(first) == end) {
      renumbered[number] = first->second;
      logger().info("classes  takes {} as {}", quote(label), quote(usual));
    } else if (renumbered[number] >= 0 && renumbered[number] != first->second &&
               !config_.scores_only && !std::exchange(has_warned, true)) {
      logger().warn("{} and {} are two classes; if they are one, merge them with dataset.label_map",
                    quote(usual), quote(label));
    }
  }
}

void CorpusBuilder::visit_classes(Recording& recording, const auto& visit) {
  if (!config_.task.labels_steps()) return visit(recording.label);
  for (float& target :
       std::span(corpus_.targets).subspan(recording.target_offset, recording.length)) {
    auto label = static_cast<int64_t>(target);
    if (label >= 0) visit(label);
    target = static_cast<float>(label);
  }
}

void CorpusBuilder::finish_label_sets() {
  std::vector<std::string> cells(numbers_.size());
  for (const auto& [cell, number] : numbers_) cells[number] = cell;
  std::vector<std::string> known = corpus_.labels;
  std::set<std::string> seen;  // label_map may give two columns one name
  const Roles& roles = corpus_.roles;
  for (size_t i = 0; roles.answers.size() > 1 && label_columns_.size() < roles.answers.size(); ++i)
    label_columns_.push_back(roles.name_of(roles.answers[i]));
  for (const std::string& label : known.empty() ? tags_in(cell_of_tags(label_columns_), config_)
                                                : std::vector<std::string>()) {
    if (seen.insert(label).second) known.push_back(label);
  }
  std::erase_if(corpus_.recordings,
                [](const Recording& each) { return each.place == Place::left_out; });
  expand_label_sets(cells, std::move(known), config_, corpus_);
}

Corpus CorpusBuilder::finish(const std::vector<std::string>& labels) {
  if (corpus_.recordings.empty())
    config_.reject("dataset.label_map", "this leaves no sample; keep some classes");
  const std::vector<std::string> found = sorted_labels();
  if (config_.task.reconstructs() && !found.empty() && !config_.scores_only &&
      std::ranges::none_of(found,
                           [&](const std::string& label) { return is_normal(label, config_); })) {
    config_.reject("dataset.normal_class", "no class is known to be the normal one; " +
                                               suggest(config_.normal_class, found));
  }
  if (config_.task.is_multilabel()) finish_label_sets();
  if (!config_.task.classifies() && !config_.task.labels_steps()) return std::move(corpus_);

  std::vector<bool> trained(found.size());
  for (Recording& recording : corpus_.recordings) {
    if (recording.place == Place::open || recording.place == Place::training)
      visit_classes(recording, [&](int64_t label) { trained[label] = true; });
  }
  corpus_.labels = labels;
  for (const std::string& label : found) {
    if (labels.empty() && trained[numbers_.at(label)]) corpus_.labels.push_back(label);
  }
  std::vector<int64_t> renumbered(found.size(), -1);
  for (int64_t index = 0; index < std::ssize(corpus_.labels); ++index) {
    for (const std::string& label :
         {canonical_text(corpus_.labels[index]), corpus_.labels[index]}) {
      if (numbers_.contains(label)) renumbered[numbers_.at(label)] = index;
    }
  }
  if (config_.infers()) match_spellings(renumbered);
  std::erase_if(corpus_.recordings,
                [](const Recording& each) { return each.place == Place::left_out; });
  for (Recording& recording : corpus_.recordings) {
    visit_classes(recording, [&](int64_t& number) {
      if (renumbered[number] < 0) {
        const std::string& label = *std::ranges::find(
            found, number, [&](const std::string& each) { return numbers_.at(each); });
        reject("{}: the training data has no class {}, unless dataset.label_map renames it; {}",
               corpus_.name_of(recording), quote(label), suggest(label, corpus_.labels));
      }
      number = renumbered[number];
    });
  }
  if (corpus_.labels.empty())
    reject("{}: no step has a label; check y and dataset.label_map", corpus_.sources.front());
  return std::move(corpus_);
}

}  // namespace trainhost
