#include "search/framings.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace trainhost {
namespace {

constexpr int64_t kUsualFrame = 128;
constexpr int64_t kLongestWhole = 4096;  // series that is one sample
constexpr int64_t kShortestRuns = 64;    // of one class's rows, for a table to be a recording

bool is_open_to_training(const Recording& recording) {
  return recording.place == Place::open || recording.place == Place::training;
}

// A length that nine in ten rows' recordings reach.
int64_t usual_length(std::vector<int64_t> lengths) {
  std::ranges::sort(lengths);
  int64_t rows = 0;
  for (const int64_t length : lengths) rows += length;
  int64_t shorter = 0;
  for (const int64_t length : lengths) {
    shorter += length;
    if (10 * shorter > rows) return length;
  }
  return 1;
}

// Whether a row of a channel tells of one of the next few, within runs of one class.
bool has_memory(const Corpus& corpus, int64_t channel) {
  constexpr size_t kMostRows = 200'000;
  constexpr size_t kLags = 4;
  std::array<double, kLags + 1> products{};
  const auto& rows = corpus.recordings;
  const auto value_at = [&](size_t row) { return double{corpus.values_of(rows[row])[channel]}; };
  const size_t count = std::min(rows.size(), kMostRows);
  for (size_t first = 0, end = 0; first < count; first = end) {
    double mean = 0;
    for (end = first; end < count && rows[end].label == rows[first].label &&
                      rows[end].source == rows[first].source;
         ++end)
      mean += value_at(end);
    mean /= static_cast<double>(end - first);
    for (size_t row = first;
         is_open_to_training(rows[first]) && !std::isnan(mean) && row + kLags < end; ++row) {
      for (size_t lag = 0; lag <= kLags; ++lag)
        products[lag] += (value_at(row) - mean) * (value_at(row + lag) - mean);
    }
  }
  return std::any_of(products.begin() + 1, products.end(),
                     [&](double sum) { return std::abs(sum) > 0.4 * products[0]; });
}

// The lengths of its runs of one class, if a table is a sensor's recording; else none. A table that
// is sorted by its class has long runs too, but its rows say nothing of the next.
std::vector<int64_t> recorded_runs(const Corpus& corpus) {
  std::vector<int64_t> lengths;
  std::vector<std::array<int64_t, 2>> of_class(corpus.labels.size());  // rows and runs
  const Recording* before = nullptr;
  for (const Recording& row : corpus.recordings) {
    if (!is_open_to_training(row)) continue;
    const bool goes_on =
        before != nullptr && before->label == row.label && before->source == row.source;
    if (!goes_on) lengths.push_back(0);
    ++lengths.back();
    ++of_class[row.label][0];
    of_class[row.label][1] += goes_on ? 0 : 1;
    before = &row;
  }
  if (std::ranges::any_of(of_class,
                          [](const auto& own) { return own[0] < kShortestRuns * own[1]; }))
    return {};
  int64_t remembering = 0;
  for (int64_t channel = 0; channel < corpus.channels; ++channel) {
    if (corpus.kind_of(channel) == ColumnKind::category ||
        corpus.kind_of(channel) == ColumnKind::date)
      return {};
    remembering += has_memory(corpus, channel) ? 1 : 0;
  }
  return 3 * remembering >= 2 * corpus.channels ? lengths : std::vector<int64_t>();
}

std::vector<ConfigValues> frames_of(std::initializer_list<int64_t> sizes, int64_t longest,
                                    ConfigValues keys) {
  std::vector<ConfigValues> all;
  for (const int64_t size : sizes) {
    keys[feature_key("frame_size")] = std::to_string(size);
    if ((all.empty() || (size >= 8 && size <= longest)) && std::ranges::count(all, keys) == 0)
      all.push_back(keys);
  }
  return all;
}

// With few files, each recording is itself divided among the splits and the folds.
std::vector<ConfigValues> frames_within(const Corpus& corpus, int64_t length,
                                        const ConfigValues& keys) {
  if (corpus.sources.size() < 3) length /= 6;
  const auto size = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(length / 2, 2, kUsualFrame))));
  return frames_of({size, 2 * size, size / 2, 8 * size}, length / 2, keys);
}

std::vector<ConfigValues> look_backs(const DataSettings& config, int64_t length) {
  constexpr int64_t kTwoWeeksOfHours = 336;
  const int64_t horizon = config.forecast_horizon;
  const int64_t usual =
      std::clamp<int64_t>(7 * std::max(horizon, config.season), 24, kTwoWeeksOfHours);
  const int64_t least = is_given(config.future_variables) ? horizon : 2;
  const int64_t first = std::max(std::min(usual, length / 8), least);
  return frames_of(
      {first, std::max(2 * first, std::min(horizon, 4 * first)), std::max(first / 3, least)},
      length / 6, {});
}

}  // namespace

std::vector<ConfigValues> propose_framings(const Brief& brief, const DataSettings& config,
                                           const Corpus& corpus) {
  std::vector<int64_t> lengths;
  for (const Recording& recording : corpus.recordings) {
    if (is_open_to_training(recording)) lengths.push_back(recording.length);
  }
  if (lengths.empty()) return {{}};
  if (brief.wants_frames)
    return config.task.forecasts() ? look_backs(config, usual_length(lengths))
                                   : frames_within(corpus, usual_length(lengths), {});
  const auto is_said = [&](const std::string& key) { return brief.draft.find(key) != nullptr; };
  const bool is_sound =
      !corpus.paths.empty() && format_of(corpus.paths.front(), config) == Format::sound;
  const bool is_free = !is_framed(config) && !is_said(feature_key("data_proc_transforms")) &&
                       !is_said(feature_key("frame_size")) && !is_said("dataset.unequal_lengths") &&
                       config.feat_ext_transform.empty() && config.infers() &&
                       brief.memory == nullptr;
  if (!is_free) return {{}};
  const auto [shortest, longest] = std::ranges::minmax(lengths);
  constexpr double kLongestClip = 2;  // seconds
  if (is_sound && !corpus.has_clips && !is_said("common.task_type") && config.task.classifies() &&
      static_cast<double>(usual_length(lengths)) <= kLongestClip * config.sampling_rate)
    return {{{"common.task_type", "audio_classification"}}};
  const ConfigValues framed{{feature_key("data_proc_transforms"), "[SimpleWindow]"}};
  if (corpus.is_table && config.task.classifies()) {
    const std::vector<int64_t> runs = recorded_runs(corpus);
    return runs.empty() ? std::vector<ConfigValues>(1)
                        : frames_within(corpus, usual_length(runs), framed);
  }
  if (!corpus.fixed_shape.empty() || config.unequal_lengths == "resample") return {{}};
  const bool are_whole =
      longest <= kLongestWhole && (3 * shortest >= longest || longest < kUsualFrame);
  if (shortest == longest && (are_whole || corpus.recordings.front().row >= 0) &&
      lengths.size() > 1)
    return {{}};
  if (are_whole && lengths.size() > 1 && !config.task.labels_steps())
    return {{{"dataset.unequal_lengths", "resample"}}};
  return frames_within(corpus, usual_length(lengths), framed);
}

}  // namespace trainhost
