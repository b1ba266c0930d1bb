#include "data/examples.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/random.hpp"
#include "data/features/audio.hpp"

namespace trainhost {
namespace {

// These limits are low so that a self-test fits a small device's flash.
constexpr int64_t kMostExamples = 4;
constexpr int64_t kMostValues = 8192;

std::vector<size_t> spread(size_t available, int64_t values_each) {
  const auto count =
      std::min<size_t>(available, std::clamp<int64_t>(kMostValues / values_each, 1, kMostExamples));
  std::vector<size_t> chosen(count);
  for (size_t i = 0; i < count; ++i) chosen[i] = ((2 * i) + 1) * available / (2 * count);
  return chosen;
}

// Clips are not kept once they are features, so this one is a rising tone in noise.
Examples generated_clip(const DataSettings& config, const Dataset& dataset) {
  const AudioFeatures features(config);
  Sound sound{{}, config.sampling_rate};
  sound.series.channels = dataset.channels;
  sound.series.length = features.clip_length();
  Random random(config.seed, Random::Purpose::generated_data, 0);
  for (int64_t i = 0; i < dataset.channels * features.clip_length(); ++i) {
    const auto time = static_cast<double>(i % features.clip_length());
    sound.series.values.push_back(static_cast<float>(
        (0.4 * std::sin(time * time / static_cast<double>(features.clip_length()))) +
        random.uniform(-0.05, 0.05)));
  }
  Dataset own;
  static_cast<Fitted&>(own) = dataset;
  own.sample_shape = dataset.sample_shape;
  own.values = Store<float>(features(sound));
  for (float& value : own.values) value = static_cast<float>(value / config.scale);
  const int64_t length = std::ssize(own.values) / own.channels;
  if (!own.input_scaling.offset.empty())
    own.input_scaling.apply(own.values, std::array{Rows{0, length, length}});
  Examples examples{1,
                    {sound.series.values.begin(), sound.series.values.end()},
                    std::vector<float>(own.values.size())};
  int64_t label = 0;
  own.gather(std::array{Window{0, length}}, examples.inputs.data(), &label);
  return examples;
}

}  // namespace

void ExamplePicker::add_rows(const DataSettings& config, const Corpus& corpus,
                             const Recording& recording, int64_t first, int64_t rows) {
  for (int64_t channel = 0; channel < corpus.channels; ++channel) {
    const ColumnKind kind = corpus.kind_of(channel);
    const double scale =
        kind == ColumnKind::category || kind == ColumnKind::date ? 1 : config.scale;
    const double origin =
        channel < std::ssize(corpus.input_origins) ? corpus.input_origins[channel] : 0;
    for (const float value :
         corpus.values_of(recording).subspan((channel * recording.length) + first, rows))
      raw_.push_back(static_cast<float>((value * scale) + origin));
  }
}

void ExamplePicker::pick_samples(const DataSettings& config, const Corpus& corpus) {
  for (const size_t index :
       spread(corpus.recordings.size(), sdk::element_count(corpus.fixed_shape))) {
    const Recording& recording = corpus.recordings[index];
    add_rows(config, corpus, recording, 0, recording.length);
    windows_.push_back({recording.offset, recording.length});
  }
}

void ExamplePicker::pick_frames(const DataSettings& config, const Corpus& corpus,
                                const Framing& framing, std::span<const FrameRun> frame_runs) {
  frame_ = framing.first_end() + 1 - framing.joined;
  picked_runs_ = spread(frame_runs.size(), corpus.channels * framing.rows());
  for (const size_t index : picked_runs_) {
    const FrameRun& frame_run = frame_runs[index];
    add_rows(config, corpus, corpus.recordings[frame_run.recording],
             frame_run.first + (frame_ * framing.hop), framing.rows());
  }
}

Examples ExamplePicker::finish(const DataSettings& config, const Dataset& dataset,
                               std::span<const FrameRun> frame_runs) {
  if (dataset.input_kind == "audio") return generated_clip(config, dataset);
  for (const size_t index : picked_runs_) {
    const FrameRun& frame_run = frame_runs[index];
    windows_.push_back(
        {frame_run.offset + (frame_ * frame_run.frame_stride), frame_run.channel_stride});
  }
  Examples examples{std::ssize(windows_), std::move(raw_),
                    std::vector<float>(windows_.size() * sdk::element_count(dataset.sample_shape))};
  std::vector<int64_t> labels(windows_.size());
  dataset.gather(windows_, examples.inputs.data(), labels.data());
  return examples;
}

}  // namespace trainhost
