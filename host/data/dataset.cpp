#include "data/dataset.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "data/corpus.hpp"
#include "data/split.hpp"
#include "failure.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

constexpr std::array kSplitNames{"training", "validation", "test"};
constexpr const char* kTransformsKey = "data_processing_feature_extraction.data_proc_transforms";
constexpr const char* kFrameKey = "data_processing_feature_extraction.frame_size";

void check_options(const Config& config, const Corpus& corpus) {
  if (corpus.labels.size() < 2) {
    reject("{}: all the data is of one class, {}; classification needs two or more",
           corpus.sources.front(), quote(corpus.labels.front()));
  }
  if (config.windowed && !corpus.fixed_shape.empty()) {
    config.reject(kTransformsKey, "SimpleWindow cuts series, but these samples have shape " +
                                      sdk::describe(corpus.fixed_shape) + "; remove it");
  }
  if (!config.windowed && config.split_type == "within_files") {
    config.reject("dataset.split_type", "within_files needs SimpleWindow in data_proc_transforms");
  }
  if (!config.windowed && config.frame_size != 1) {
    config.reject(kFrameKey, "this needs `data_proc_transforms: [SimpleWindow]` beside it");
  }
}

Pieces split_corpus(const Config& config, Shares shares, Corpus& corpus) {
  if (!config.test_data.empty()) {
    shares = {shares[0] / (shares[0] + shares[1]), shares[1] / (shares[0] + shares[1]), 0};
  }
  Pieces pieces = config.split_type == "within_files" ? split_within(corpus.recordings, shares)
                                                      : split_amongst(corpus.recordings, shares);
  if (config.test_data.empty()) return pieces;
  const size_t first = corpus.recordings.size();
  append_corpus(corpus,
                load_corpus(config.test_data, "testing.test_data", config, corpus.channel_names));
  for (size_t index = first; index < corpus.recordings.size(); ++index) {
    pieces[2].push_back({index, 0, corpus.recordings[index].length});
  }
  return pieces;
}

// A copy of a training file in another split would flatter that split's score.
void warn_of_copies(const Corpus& corpus, const Pieces& pieces) {
  const auto bytes_of = [&](const Piece& piece) {
    const std::span<const float> values = corpus.values_of(corpus.recordings[piece.recording]);
    return std::string_view(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  };
  std::unordered_map<std::string_view, size_t> trained;
  for (const Piece& piece : pieces[0]) trained.emplace(bytes_of(piece), piece.recording);
  for (size_t split = 1; split < 3; ++split) {
    std::string example;
    size_t copies = 0;
    for (const Piece& piece : pieces[split]) {
      const auto found = trained.find(bytes_of(piece));
      if (found == trained.end() || found->second == piece.recording || copies++ > 0) continue;
      example = fmt::format("{} equals {}", corpus.name_of(corpus.recordings[piece.recording]),
                            corpus.name_of(corpus.recordings[found->second]));
    }
    if (copies > 0) {
      spdlog::warn("the {} split has {} copies of training data, which flatter its score: {}",
                   kSplitNames[split], copies, example);
    }
  }
}

std::vector<Window> cut_windows(const Config& config, const Corpus& corpus,
                                std::span<const Piece> pieces, int64_t frame, const char* split) {
  const int64_t hop = frame_hop(config);
  std::vector<Window> windows;
  std::vector<Piece> too_short;
  for (const Piece& piece : pieces) {
    const Recording& recording = corpus.recordings[piece.recording];
    if (!config.windowed && recording.length != frame) {
      reject(
          "{}: has {} rows, but {} has {}; cut both into frames with `{}: [SimpleWindow]` and "
          "frame_size",
          corpus.name_of(recording), recording.length, corpus.name_of(corpus.recordings[0]), frame,
          kTransformsKey);
    }
    if (piece.end - piece.first < frame) too_short.push_back(piece);
    for (int64_t start = piece.first; start + frame <= piece.end; start += hop) {
      windows.push_back({recording.offset + start, recording.length, recording.label});
    }
  }
  if (too_short.empty()) return windows;
  const std::string problem = fmt::format("{} gives the {} split {} rows, fewer than a frame of {}",
                                          corpus.name_of(corpus.recordings[too_short[0].recording]),
                                          split, too_short[0].end - too_short[0].first, frame);
  if (windows.empty()) config.reject(kFrameKey, problem + ", and no other gives more; lower it");
  spdlog::warn("{}; files this short are left out ({} in all), unless frame_size is lower", problem,
               too_short.size());
  return windows;
}

void check_classes(const Config& config, const Corpus& corpus, std::span<const Window> windows,
                   size_t split) {
  constexpr const char* kRemedy =
      "add files, or cut each file into three with `dataset.split_type: within_files`";
  if (config.split_factor[split] == 0 && windows.empty()) return;
  if (windows.empty()) {
    config.reject("dataset.split_factor",
                  fmt::format("too few files for a {} split; set its share to 0, {}",
                              kSplitNames[split], kRemedy));
  }
  std::vector<int64_t> counts(corpus.labels.size());
  for (const Window& window : windows) ++counts[window.label];
  const auto missing = std::ranges::find(counts, 0);
  if (missing == counts.end()) return;
  const std::string label = quote(corpus.labels[missing - counts.begin()]);
  if (split == 0) {
    config.reject(kFrameKey, "no training file of class " + label + " is a frame long; lower it");
  }
  spdlog::warn("the {} split lacks {} of the classes, such as {}; {}", kSplitNames[split],
               std::ranges::count(counts, 0), label, kRemedy);
}

}  // namespace

void Dataset::gather(std::span<const Window> windows, float* inputs, int64_t* targets) const {
  const int64_t channels = sample_shape[0];
  const int64_t length = sdk::element_count(sample_shape) / channels;
  for (const Window& window : windows) {
    const float* from = values.data() + window.offset;
    if (window.channel_stride == length) {
      inputs = std::copy_n(from, channels * length, inputs);
    } else {
      for (int64_t channel = 0; channel < channels; ++channel) {
        inputs = std::copy_n(from + (channel * window.channel_stride), length, inputs);
      }
    }
    *targets++ = window.label;
  }
}

int64_t frame_hop(const Config& config) {
  const auto hop =
      static_cast<int64_t>((static_cast<double>(config.frame_size) * config.stride_size) + 1e-9);
  return hop > 0 ? hop : config.frame_size;
}

Dataset load_dataset(const Config& config) {
  Corpus corpus = config.synthetic
                      ? generate_corpus(*config.synthetic, config.seed)
                      : load_corpus(config.input_data_path, "dataset.input_data_path", config);
  check_options(config, corpus);
  const Pieces pieces = split_corpus(config, config.split_factor, corpus);
  warn_of_copies(corpus, pieces);

  Dataset dataset;
  const int64_t frame = config.windowed ? config.frame_size : corpus.recordings[0].length;
  const std::array splits{&dataset.training, &dataset.validation, &dataset.test};
  for (size_t split = 0; split < 3; ++split) {
    *splits[split] = cut_windows(config, corpus, pieces[split], frame, kSplitNames[split]);
    check_classes(config, corpus, *splits[split], split);
  }
  dataset.sample_shape =
      corpus.fixed_shape.empty() ? sdk::Shape{corpus.channels, frame} : corpus.fixed_shape;
  dataset.values = std::move(corpus.values);
  dataset.labels = std::move(corpus.labels);
  dataset.channel_names = std::move(corpus.channel_names);
  return dataset;
}

}  // namespace trainhost
