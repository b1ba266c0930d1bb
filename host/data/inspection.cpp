#include "data/inspection.hpp"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cmath>

#include "base/failure.hpp"
#include "base/format_version.hpp"
#include "base/parallel.hpp"
#include "data/dataset.hpp"
#include "data/label_counts.hpp"
#include "data/stored_columns.hpp"

namespace trainhost {
namespace {

Json describe_columns(const Corpus& corpus) {
  Json all = field(columns_json(corpus.roles, {}), "/all");
  for (size_t i = 0; i < all.size() && i < corpus.survey.columns.size(); ++i) {
    const ColumnSurvey& own = corpus.survey.columns[i];
    Json& json = all[i];
    json["name"] = corpus.roles.name_of(i);
    json.erase("numbered");
    json["missing"] = own.missing;
    if (own.distinct > 0) json["distinct"] = own.distinct;
    if (own.low > own.high) continue;
    json["min"] =
        own.form == TimeForm::number ? Json(own.low) : Json(format_time(own.low, own.form));
    json["max"] =
        own.form == TimeForm::number ? Json(own.high) : Json(format_time(own.high, own.form));
  }
  return all.is_null() ? Json::array() : all;
}

// Whole samples, recordings or rows of the other splits whose inputs are those of a training one.
Json count_duplicates(const Corpus& corpus, const Pieces& pieces) {
  const auto is_whole = [&](const Piece& piece) {
    return piece.end - piece.first == corpus.recordings[piece.recording].length;
  };
  const auto bytes_of = [&](const Piece& piece) {
    const std::span<const float> values = corpus.values_of(corpus.recordings[piece.recording]);
    return std::string_view(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  };
  boost::unordered_flat_set<std::string_view> trained;
  for (const Piece& piece : pieces[0]) {
    if (is_whole(piece)) trained.insert(bytes_of(piece));
  }
  Json json{{"validation", 0}, {"test", 0}, {"example", nullptr}};
  for (size_t split = 1; split < pieces.size(); ++split) {
    int64_t count = 0;
    for (const Piece& piece : pieces[split]) {
      if (!is_whole(piece) || !trained.contains(bytes_of(piece))) continue;
      if (count++ == 0) json["example"] = corpus.name_of(corpus.recordings[piece.recording]);
    }
    json[kSplitNames[split]] = count;
  }
  return json;
}

// A row's place in the corpus's values, the step between its channels, and its class or first
// target.
struct Observation {
  size_t offset = 0;
  int64_t stride = 0;
  double answer = 0;
};

std::vector<Observation> sample_rows(const Corpus& corpus, std::span<const Piece> pieces,
                                     int64_t most) {
  int64_t rows = 0;
  for (const Piece& piece : pieces) rows += piece.end - piece.first;
  std::vector<Observation> sample;
  int64_t next = 0;
  for (const Piece& piece : pieces) {
    const Recording& own = corpus.recordings[piece.recording];
    for (; next < piece.end - piece.first; next += 1 + (rows / most)) {
      const int64_t row = piece.first + next;
      const size_t target =
          own.target_offset + (corpus.has_row_targets ? row * corpus.target_names.size() : 0);
      const double answer =
          corpus.targets.empty() ? static_cast<double>(own.label) : corpus.targets[target];
      if (corpus.labels.empty() || answer >= 0)
        sample.push_back({own.offset + row, own.length, answer});
    }
    next -= piece.end - piece.first;
  }
  return sample;
}

// The share of a constant answer's error that is gone if each held-out row gets the answer of the
// training row that is nearest to it in this channel.
double strength_of(const Corpus& corpus, int64_t channel, std::span<const Observation> training,
                   std::span<const Observation> held_out) {
  const bool has_classes = !corpus.labels.empty();
  const auto value_of = [&](const Observation& row) {
    const float value = corpus.values[row.offset + (channel * row.stride)];
    return std::isnan(value) ? -3e38F : value;
  };
  std::vector<std::pair<float, double>> known;
  std::vector<int64_t> counts(corpus.labels.size());
  double mean = 0;
  for (const Observation& row : training) {
    known.emplace_back(value_of(row), row.answer);
    if (has_classes) ++counts[static_cast<size_t>(row.answer)];
    mean += row.answer / static_cast<double>(training.size());
  }
  std::ranges::sort(known);
  const double usual =
      has_classes ? static_cast<double>(std::ranges::max_element(counts) - counts.begin()) : mean;
  const auto error = [&](double answer, double truth) {
    return has_classes ? (answer == truth ? 0.0 : 1.0) : (answer - truth) * (answer - truth);
  };
  const auto key = &std::pair<float, double>::first;
  double own = 0;
  double constant = 0;
  for (const Observation& row : held_out) {
    const float value = value_of(row);
    auto nearest = std::ranges::lower_bound(known, value, {}, key);
    if (nearest == known.end() ||
        (nearest != known.begin() && value - nearest[-1].first < nearest->first - value))
      --nearest;
    const auto equal = std::ranges::equal_range(known, nearest->first, {}, key);
    own += error(equal[std::ssize(equal) / 2].second, row.answer);
    constant += error(usual, row.answer);
  }
  return constant > 0 ? 1 - (own / constant) : 0;
}

Json find_giveaways(const DataSettings& config, const Corpus& corpus, Pieces pieces) {
  constexpr double kAlmostAll = 0.95;
  constexpr size_t kFewestRows = 10;
  Json found = Json::array();
  const bool has_answers =
      config.task.classifies() || config.task.regresses() || config.task.labels_steps();
  if (!has_answers || (corpus.roles.columns.empty() && corpus.fixed_shape.size() != 1))
    return found;
  pieces[1].insert(pieces[1].end(), pieces[2].begin(), pieces[2].end());
  const int64_t most = std::clamp<int64_t>(2'000'000 / corpus.channels, 200, 10'000);
  const std::vector<Observation> training = sample_rows(corpus, pieces[0], most);
  const std::vector<Observation> held_out = sample_rows(corpus, pieces[1], most);
  if (training.size() < kFewestRows || held_out.size() < kFewestRows) return found;
  std::vector<double> strengths(corpus.channels);
  parallel_for(strengths.size(), config.num_threads, [&](size_t channel) {
    strengths[channel] = strength_of(corpus, static_cast<int64_t>(channel), training, held_out);
  });
  for (size_t channel = 0; channel < strengths.size(); ++channel) {
    if (strengths[channel] < kAlmostAll) continue;
    found.push_back({{"column", channel < corpus.roles.features.size()
                                    ? corpus.roles.name_of(corpus.roles.features[channel])
                                    : fmt::format("column {}", channel)},
                     {"explains", strengths[channel]}});
  }
  return found;
}

void describe_samples(const Dataset& dataset, Json& json) {
  json["sample_shape"] = dataset.sample_shape;
  json["split_by"] = dataset.split_by;
  const std::array splits{&dataset.training, &dataset.validation, &dataset.test};
  for (size_t split = 0; split < splits.size(); ++split) {
    const std::vector<int64_t> counts = count_labels(dataset, *splits[split]);
    for (size_t label = 0; label < counts.size(); ++label)
      json["classes"][label][kSplitNames[split]] = counts[label];
    boost::unordered_flat_set<uint32_t> groups;
    double first = NAN;
    double last = NAN;
    for (const Placement& piece : dataset.provenance.placements) {
      if (piece.split != split) continue;
      if (piece.group + piece.key != 0) groups.insert(piece.group != 0 ? piece.group : piece.key);
      first = std::fmin(first, piece.first.time);
      last = std::fmax(last, piece.last.time);
    }
    Json& own = json["splits"][kSplitNames[split]] = {{"samples", splits[split]->size()}};
    if (!groups.empty()) own["groups"] = groups.size();
    if (std::isnan(first) || !has_date(dataset.roles.cadence.form)) continue;
    own["from"] = format_time(first, dataset.roles.cadence.form);
    own["to"] = format_time(last, dataset.roles.cadence.form);
  }
}

Json describe_corpus(const DataSettings& config, const Corpus& corpus) {
  const Survey& survey = corpus.survey;
  Json json{
      {"format_version", kFormatVersion},
      {"task", config.task.name},
      {"files", corpus.sources.size()},
      {"rows", survey.files > 0 ? Json(survey.rows) : Json()},
      {"reading", describe_reading(corpus.roles, survey)},
      {"columns", describe_columns(corpus)},
      {"series", survey.series},
      {"time_step", corpus.roles.cadence.step > 0 ? Json(corpus.roles.cadence.describe()) : Json()},
      {"gaps", survey.gaps},
      {"longest_gap", survey.longest_gap},
      {"classes", Json::array()},
      {"problem", nullptr}};
  for (const std::string& label : corpus.labels) json["classes"].push_back({{"class", label}});
  return json;
}

}  // namespace

Json inspect_data(DataSettings config, bool may_guess) {
  config.inspects = true;
  config.cache = false;
  config.choose("dataset.duplicates", "keep");
  config.choose("training.augment_config", "none");
  DataSettings unanswered = config;
  std::optional<Corpus> corpus;
  try {
    corpus = load_corpus(config, {});
  } catch (const Failure& failure) {
    if (!may_guess || !unanswered.is_open("common.task_type") || is_given(config.label_column))
      throw;
    unanswered.choose("common.task_type", "anomaly_detection");
    unanswered.scores_only = true;
    unanswered.test_data = unanswered.input_data_path;
    try {
      corpus = load_corpus(unanswered, {});
    } catch (const Failure&) {
      throw failure;
    }
    Json json = describe_corpus(unanswered, *corpus);
    json.update({{"task", nullptr}, {"problem", failure.what()}});
    return json;
  }
  Json json = describe_corpus(config, *corpus);
  try {
    const Pieces pieces = split_corpus(config, *corpus).pieces;
    json["duplicates"] = count_duplicates(*corpus, pieces);
    json["predicts_alone"] = find_giveaways(config, *corpus, pieces);
    if (unanswered.choices.contains("dataset.duplicates")) config.set("dataset.duplicates", "drop");
    describe_samples(prepare_dataset(config, std::move(*corpus), nullptr), json);
  } catch (const Failure& failure) {
    json["problem"] = failure.what();
  }
  return json;
}

}  // namespace trainhost
