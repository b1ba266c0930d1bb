#include "search/framings.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "base/text_file.hpp"
#include "data/folds.hpp"
#include "data/layout.hpp"
#include "formats/image.hpp"

namespace trainhost {
namespace {

constexpr int64_t kUsualFrame = 128;
constexpr int64_t kUsualFrameOfSound = 1024;
constexpr int64_t kLongestWhole = 4096;  // series that is one sample
constexpr size_t kLeastWholeFiles = 8;   // of a class
constexpr int64_t kShortestRuns = 64;    // of one class's rows, for a table to be a recording

bool is_open_to_training(const Recording& recording) {
  return recording.place == Place::open || recording.place == Place::training;
}

std::vector<int64_t> training_lengths(const Corpus& corpus) {
  std::vector<int64_t> lengths;
  for (const Recording& recording : corpus.recordings) {
    if (is_open_to_training(recording)) lengths.push_back(recording.length);
  }
  return lengths;
}

bool is_sound(const DataSettings& config, const Corpus& corpus) {
  return !corpus.paths.empty() && format_of(corpus.paths.front(), config) == Format::sound;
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

// Whether half of the classes have one file, so that no file can be spared for a test.
bool has_lone_files(const Corpus& corpus) {
  std::vector<std::set<size_t>> files(corpus.labels.size());
  for (const Recording& recording : corpus.recordings) {
    if (recording.place != Place::open || recording.group != 0) return false;
    files.at(recording.label).insert(recording.source);
  }
  return corpus.sources.size() >= files.size() &&
         2 * std::ranges::count(files, 1, &std::set<size_t>::size) >= std::ssize(files);
}

// Whether there are too few groups, series or files for each to go whole to one split.
bool has_few_units(const DataSettings& config, const Corpus& corpus) {
  constexpr size_t kFewestUnits = 3;
  const bool has_series = corpus.roles.has(Role::series);
  std::set<uint32_t> groups;
  std::set<uint32_t> series;
  for (const Recording& recording : corpus.recordings) {
    groups.insert(recording.group);
    if (has_series) series.insert(recording.key);
  }
  const size_t strata = config.task.classifies() ? corpus.labels.size() : 1;
  return std::max({corpus.sources.size(), groups.size(), series.size() / strata}) < kFewestUnits;
}

// With few files, each recording is itself divided among the splits and the folds.
std::vector<ConfigValues> frames_within(const Brief& brief, const DataSettings& config,
                                        const Corpus& corpus, int64_t length, ConfigValues keys) {
  const bool cuts_files = config.task.classifies() && !corpus.is_table &&
                          brief.draft.find("dataset.split_type") == nullptr &&
                          has_lone_files(corpus);
  if (cuts_files) keys["dataset.split_type"] = "within_files";
  if (cuts_files || has_few_units(config, corpus)) length /= 6;
  const int64_t usual = is_sound(config, corpus) ? kUsualFrameOfSound : kUsualFrame;
  const auto size = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(length / 2, 2, usual))));
  return frames_of({size, 2 * size, size / 2, 8 * size}, length / 2, keys);
}

// The keys for sound files that are short enough to be one clip each; else none.
ConfigValues as_clips(const Brief& brief, const DataSettings& config,
                      std::vector<int64_t> lengths) {
  const double longest = brief.is_for_chip() ? 2 : 10;  // seconds
  if (static_cast<double>(usual_length(lengths)) > longest * config.sampling_rate) return {};
  ConfigValues keys{{"common.task_type", "audio_classification"}};
  std::ranges::sort(lengths);
  const double seconds = std::min(
      static_cast<double>(lengths[lengths.size() * 9 / 10]) / config.sampling_rate, longest);
  if (seconds > 1 && brief.draft.find(feature_key("audio_duration_ms")) == nullptr)
    keys[feature_key("audio_duration_ms")] = fmt::format("{:.0f}", 100 * std::ceil(10 * seconds));
  return keys;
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

ImageSizes propose_image_sizes(const Brief& brief) {
  const Config& config = brief.config;
  if (config.synthetic || !config.infers() || !config.feat_ext_transform.empty()) return {};
  Notes repeated;  // when the data is read
  std::vector<DataFile> files =
      list_data(config.input_data_path, "dataset.input_data_path", config, repeated);
  const auto count = static_cast<double>(files.size());
  std::erase_if(files, [](const DataFile& file) {
    return file.format != Format::image || file.place == Place::test;
  });
  if (files.empty()) return {};
  std::vector<std::pair<int, int>> sizes;
  for (const size_t i : spread_choice(files.size(), 3)) {
    const Image image = decode_image(read_bytes(files[i].path), files[i].name);
    sizes.emplace_back(image.width, image.height);
  }
  std::ranges::sort(sizes);
  const auto [width, height] = sizes[sizes.size() / 2];
  ImageSizes proposed{{}, count * width * height};
  for (const double side : brief.is_for_chip() ? std::array{32, 48, 24} : std::array{48, 32, 96}) {
    const double factor = std::min(side / std::max(width, height), 1.0);
    const auto scaled = [&](int size) {
      return std::to_string(std::max(std::lround(factor * size), 1L));
    };
    const ConfigValues keys{{feature_key("feat_ext_transform"), "[RESIZE]"},
                            {feature_key("image_width"), scaled(width)},
                            {feature_key("image_height"), scaled(height)}};
    if (std::ranges::count(proposed.keys, keys) == 0) proposed.keys.push_back(keys);
  }
  return proposed;
}

std::string propose_shares(const DataSettings& config, const Corpus& corpus) {
  const int64_t horizon = config.task.forecasts() ? config.forecast_horizon : 0;
  const int64_t length = usual_length(training_lengths(corpus));
  const int64_t percent = std::clamp<int64_t>(((100 * horizon) + length - 1) / length, 10, 33);
  return fmt::format("[{}, 0, {}]", static_cast<double>(100 - percent) / 100,
                     static_cast<double>(percent) / 100);
}

std::vector<ConfigValues> propose_framings(const Brief& brief, const DataSettings& config,
                                           const Corpus& corpus) {
  const std::vector<int64_t> lengths = training_lengths(corpus);
  if (lengths.empty()) return {{}};
  if (brief.wants_frames)
    return config.task.forecasts()
               ? look_backs(config, usual_length(lengths))
               : frames_within(brief, config, corpus, usual_length(lengths), {});
  const auto is_said = [&](const std::string& key) { return brief.draft.find(key) != nullptr; };
  const bool is_free = !is_framed(config) && !is_said(feature_key("data_proc_transforms")) &&
                       !is_said(feature_key("frame_size")) && !is_said("dataset.unequal_lengths") &&
                       config.feat_ext_transform.empty() && config.infers() &&
                       brief.memory == nullptr;
  if (!is_free) return {{}};
  const auto [shortest, longest] = std::ranges::minmax(lengths);
  if (is_sound(config, corpus) && !corpus.has_clips && !is_said("common.task_type") &&
      config.task.classifies()) {
    if (const ConfigValues keys = as_clips(brief, config, lengths); !keys.empty()) return {keys};
  }
  const ConfigValues framed{{feature_key("data_proc_transforms"), "[SimpleWindow]"}};
  if (corpus.is_table && config.task.classifies()) {
    const std::vector<int64_t> runs = recorded_runs(corpus);
    return runs.empty() ? std::vector<ConfigValues>(1)
                        : frames_within(brief, config, corpus, usual_length(runs), framed);
  }
  if (!corpus.fixed_shape.empty() || config.unequal_lengths == "resample") return {{}};
  // A few long files are too few samples to learn from.
  const bool are_few = config.task.classifies() && corpus.recordings.front().row < 0 &&
                       shortest >= 4 * kUsualFrame &&
                       lengths.size() < kLeastWholeFiles * corpus.labels.size();
  const bool are_whole =
      !are_few && longest <= kLongestWhole && (3 * shortest >= longest || longest < kUsualFrame);
  if (shortest == longest && (are_whole || corpus.recordings.front().row >= 0) &&
      lengths.size() > 1)
    return {{}};
  if (are_whole && lengths.size() > 1 && !config.task.labels_steps())
    return {{{"dataset.unequal_lengths", "resample"}}};
  return frames_within(brief, config, corpus, usual_length(lengths), framed);
}

}  // namespace trainhost
