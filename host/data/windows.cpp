#include "data/windows.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include "base/log.hpp"

namespace trainhost {
namespace {

// The means of a frame run's targets over any run of its rows.
class RunningSums {
 public:
  RunningSums(const Corpus& corpus, const FrameRun& frame_run, const Framing& framing)
      : count_(std::ssize(corpus.target_names)), sums_(count_) {
    const size_t start =
        corpus.recordings[frame_run.recording].target_offset + (frame_run.first * count_);
    const int64_t rows = ((frame_run.frames - 1) * framing.hop) + framing.size;
    for (int64_t i = 0; i < rows * count_; ++i)
      sums_.push_back(sums_[i] + corpus.targets[start + i]);
  }

  double mean(int64_t first, int64_t end, int64_t target) const {
    return (sums_[(end * count_) + target] - sums_[(first * count_) + target]) /
           static_cast<double>(end - first);
  }

 private:
  int64_t count_;
  Store<double> sums_;  // [row][target], of the rows before
};

void add_windows(const DataSettings& config, const Corpus& corpus, const Framing& framing,
                 const FrameRun& frame_run, Dataset& dataset, std::vector<Window>& windows) {
  Store<float>& targets = dataset.targets;
  const Recording& recording = corpus.recordings[frame_run.recording];
  const int64_t count = std::ssize(corpus.target_names);
  std::optional<RunningSums> sums;
  const bool takes_mean = config.task.regresses() && config.target_at == "mean";
  if (corpus.has_row_targets && (takes_mean || config.task.reconstructs()))
    sums.emplace(corpus, frame_run, framing);
  for (int64_t last = framing.joined - 1; last < frame_run.frames; ++last) {
    if (last % framing.skip != 0) continue;
    const int64_t frame = last + 1 - framing.joined;
    const int64_t first = frame * framing.hop;
    const int64_t end = first + framing.rows();
    Window window{frame_run.offset + (frame * frame_run.frame_stride), frame_run.channel_stride,
                  recording.label, targets.size()};
    if (config.task.forecasts()) {
      window.target_offset = recording.target_offset + ((frame_run.first + end) * count);
    } else if (config.task.labels_steps()) {
      window.target_offset = recording.target_offset + frame_run.first + first;
    } else if (config.task.is_multilabel()) {
      const int64_t row = corpus.has_row_targets ? frame_run.first + end - 1 : 0;
      window.target_offset = recording.target_offset + (row * count);
    } else if (config.task.regresses()) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t row = corpus.has_row_targets ? frame_run.first + end - 1 : 0;
        targets.push_back(sums ? static_cast<float>(sums->mean(first, end, i))
                               : corpus.targets[recording.target_offset + (row * count) + i]);
      }
    } else if (sums) {
      const bool by_row = config.anomaly_unit == "row" && frame_run.split == 2;
      window.label = sums->mean(by_row ? end - 1 : first, end, 0) > 0 ? 1 : 0;
    }
    windows.push_back(window);
    if (frame_run.split > 0) {
      dataset.provenance.origins.push_back(origin_of(config, corpus, recording, window.offset,
                                                     frame_run.first + first, framing.rows()));
    }
  }
}

void remove_anomalies(const DataSettings& config, Dataset& dataset) {
  if (!config.task.reconstructs() || config.predicts) return;
  if (!dataset.test.empty() && std::ranges::count(dataset.test, 1, &Window::label) == 0) {
    logger().warn("no test sample is labelled anomalous, so every alarm counts as a false one");
  }
  dataset.copy_count =
      std::ranges::count(std::span(dataset.training).last(dataset.copy_count), 0, &Window::label);
  const std::array splits{&dataset.training, &dataset.validation};
  for (size_t split = 0; split < splits.size(); ++split) {
    const size_t removed =
        std::erase_if(*splits[split], [](const Window& window) { return window.label != 0; });
    if (removed == 0) continue;
    if (splits[split]->empty()) {
      config.reject(
          "dataset.split_factor",
          fmt::format("every sample of the {} split is anomalous; give it some normal data",
                      kSplitNames[split]));
    }
    if (split == 0) dataset.had_anomalies = true;
    logger().warn("{} anomalous samples are left out of the {} split, which must be normal",
                  removed, kSplitNames[split]);
  }
}

}  // namespace

void index_windows(const DataSettings& config, const Corpus& corpus, const Framing& framing,
                   std::span<const FrameRun> frame_runs, Dataset& dataset) {
  const std::array splits{&dataset.training, &dataset.validation, &dataset.test};
  if (config.task.forecasts() || config.task.has_label_targets()) dataset.targets = corpus.targets;
  std::array<size_t, 3> most{};
  for (const FrameRun& frame_run : frame_runs)
    most[frame_run.split] += ((frame_run.frames - framing.joined) / framing.skip) + 1;
  for (size_t split = 0; split < splits.size(); ++split) splits[split]->reserve(most[split]);
  dataset.provenance.origins.reserve(most[1] + most[2]);
  const bool labels_steps = (config.predicts ? config.predicts->task : config.task).labels_steps();
  const FrameRun* before = nullptr;
  for (const FrameRun& frame_run : frame_runs) {
    std::vector<Window>& windows = *splits[frame_run.split];
    const size_t earlier = windows.size();
    add_windows(config, corpus, framing, frame_run, dataset, windows);
    if (frame_run.kind != FrameRun::Kind::original) dataset.copy_count += windows.size() - earlier;
    // Each held-out row is scored once, though the last frame of a piece reaches back.
    if (labels_steps && frame_run.split > 0 && before != nullptr &&
        before->split == frame_run.split && before->recording == frame_run.recording)
      windows.back().label = before->first + framing.size - frame_run.first;
    before = &frame_run;
  }
  remove_anomalies(config, dataset);
}

void index_samples(const DataSettings& config, const Corpus& corpus, const Pieces& pieces,
                   Dataset& dataset) {
  const std::array splits{&dataset.training, &dataset.validation, &dataset.test};
  dataset.targets = corpus.targets;
  dataset.provenance.origins.reserve(pieces[1].size() + pieces[2].size());
  for (size_t split = 0; split < splits.size(); ++split) {
    splits[split]->reserve(pieces[split].size());
    for (const Piece& piece : pieces[split]) {
      const Recording& sample = corpus.recordings[piece.recording];
      splits[split]->push_back({sample.offset, sample.length, sample.label, sample.target_offset});
      if (split > 0)
        dataset.provenance.origins.push_back(
            origin_of(config, corpus, sample, sample.offset, 0, 1));
    }
  }
  remove_anomalies(config, dataset);
}

}  // namespace trainhost
