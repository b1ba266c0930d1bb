#include "data/extraction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/parallel.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "config/yaml.hpp"
#include "data/feature_cache.hpp"
#include "data/features/augmenters.hpp"
#include "data/features/frame_chain.hpp"
#include "formats/series.hpp"

namespace trainhost {
namespace {

// A long frame run is shared among threads in jobs of this many frames.
constexpr int64_t kFramesInAJob = 64;
// An odd number past any seed, so that no two frame runs or seeds share their draws.
constexpr uint64_t kRunSeedStep = (uint64_t{1} << 33U) + 1;

// The lowest and the highest gain, by the class.
using Gains = std::map<int64_t, std::pair<double, double>>;

Gains read_gains(const DataSettings& config, const Corpus& corpus) {
  Gains gains;
  if (!config.gain_variations) return gains;
  for (const Setting& item : config.gain_variations->items) {
    if (!config.task.classifies())
      item.reject("gains are for the classes of a classification; remove them");
    const auto found = std::ranges::find(corpus.labels, item.key);
    if (found == corpus.labels.end()) {
      item.reject("the data has no class " + quote(item.key) + "; " +
                  suggest(item.key, corpus.labels));
    }
    const std::vector<Setting> ends = item.as_items();
    if (ends.size() != 2) item.reject_as_not("[low, high]");
    gains[found - corpus.labels.begin()] = {ends[0].as_real({-1e30, 1e30}),
                                            ends[1].as_real({-1e30, 1e30})};
  }
  return gains;
}

struct Extractor {
  const DataSettings& config;
  const Framing& framing;
  const Backgrounds& backgrounds;
  const Corpus& corpus;
  const FrameChain& chain;
  Gains gains;
  Augmenter augment;

  void compute_frame(const FrameRun& frame_run, int64_t index, Random& random, float* out) const {
    const Recording& recording = corpus.recordings[frame_run.recording];
    const int64_t first = frame_run.first + (index * framing.hop);
    AugmentedCopy copy{Frame(corpus.channels), (frame_run.offset * kRunSeedStep) + config.seed,
                       index};
    Frame& frame = copy.frame;
    for (int64_t channel = 0; channel < corpus.channels; ++channel) {
      const auto rows =
          corpus.values_of(recording).subspan((channel * recording.length) + first, framing.size);
      frame[channel].assign(rows.begin(), rows.end());
    }
    if (frame_run.kind == FrameRun::Kind::augmented) augment(copy, random);
    if (frame_run.kind == FrameRun::Kind::gained) {
      const auto [low, high] = gains.at(recording.label);
      const double gain = random.uniform(low, high);
      for (std::vector<double>& channel : frame) {
        for (double& value : channel) value *= gain;
      }
    }
    const auto place = [&] {
      return fmt::format("{}: after feat_ext_transform, the frame from row {}",
                         corpus.name_of(recording), first + 1);
    };
    for (int64_t channel = 0; channel < corpus.channels; ++channel) {
      std::vector<double> features = chain(std::move(frame[channel]));
      copy.masks.apply(features, std::ssize(features), index % framing.joined, framing.joined);
      std::ranges::transform(features, out + (channel * frame_run.channel_stride),
                             [&](double value) { return checked_float(value, place); });
    }
  }

  // `base` is the offset at which the result will be stored.
  Store<float> compute(std::span<const FrameRun> frame_runs, size_t base, size_t size) const {
    std::vector<std::pair<const FrameRun*, int64_t>> jobs;
    for (const FrameRun& frame_run : frame_runs) {
      for (int64_t first = 0; first < frame_run.frames; first += kFramesInAJob)
        jobs.emplace_back(&frame_run, first);
    }
    Store<float> values(size);
    parallel_for(jobs.size(), config.num_threads, [&](size_t job) {
      const auto [frame_run, first] = jobs[job];
      Random random(config.seed, Random::Purpose::augmentation, job);
      for (int64_t i = first; i < std::min(first + kFramesInAJob, frame_run->frames); ++i) {
        compute_frame(*frame_run, i, random,
                      &values[frame_run->offset - base + (i * frame_run->frame_stride)]);
      }
    });
    return values;
  }

  Digest content(std::span<const FrameRun> frame_runs) const {
    std::vector<int64_t> plan{corpus.channels, framing.size, framing.hop,
                              augment || !gains.empty() ? config.seed : 0};
    for (const FrameRun& frame_run : frame_runs) {
      const Recording& recording = corpus.recordings[frame_run.recording];
      plan.insert(plan.end(),
                  {static_cast<int64_t>(recording.offset), recording.length, recording.label,
                   frame_run.first, frame_run.frames, static_cast<int64_t>(frame_run.kind)});
    }
    Digest digest;
    digest.add_array<float>(corpus.values).add_array<int64_t>(plan);
    for (const auto& [label, range] : gains)
      digest.add(corpus.labels[label] + std::to_string(label));
    for (const SourceDigest& source : backgrounds.sources) digest.add(source.digest);
    for (const std::string& name : augment ? corpus.channel_names : std::vector<std::string>())
      digest.add(name);  // by which a rotation may find its axes
    return digest.add(config.augmenters ? yaml_flow(*config.augmenters) : "");
  }

  void add_copies(std::vector<FrameRun>& frame_runs) const {
    const size_t originals = frame_runs.size();
    for (size_t i = 0; i < originals; ++i) {
      FrameRun copy = frame_runs[i];
      if (copy.split != 0) continue;
      copy.kind = FrameRun::Kind::augmented;
      if (augment) frame_runs.insert(frame_runs.end(), config.augment_copies, copy);
      copy.kind = FrameRun::Kind::gained;
      if (gains.contains(corpus.recordings[copy.recording].label)) frame_runs.push_back(copy);
    }
  }
};

}  // namespace

sdk::Shape extract_frames(const DataSettings& config, const Framing& framing,
                          const Backgrounds& backgrounds, Corpus& corpus,
                          std::vector<FrameRun>& frame_runs) {
  const FrameChain chain(config, framing.size);
  const CopyForm form{.channels = corpus.channels,
                      .rows = framing.size,
                      .joined = framing.joined,
                      .has_spectra = chain.gives_spectra(),
                      .channel_names = corpus.channel_names,
                      .backgrounds = backgrounds.recordings};
  const Extractor extractor{
      config,
      framing,
      backgrounds,
      corpus,
      chain,
      read_gains(config, corpus),
      config.augmenters ? read_augmenters(*config.augmenters, form) : Augmenter()};
  const bool has_features = has_frame_transforms(config);
  const size_t kept = has_features ? 0 : frame_runs.size();
  extractor.add_copies(frame_runs);

  const std::span<FrameRun> computed = std::span(frame_runs).subspan(kept);
  const size_t base = has_features ? 0 : corpus.values.size();
  size_t size = 0;
  for (FrameRun& frame_run : computed) {
    frame_run.offset = base + size;
    frame_run.frame_stride = sdk::element_count(chain.shape());
    frame_run.channel_stride = frame_run.frames * frame_run.frame_stride;
    size += corpus.channels * frame_run.channel_stride;
  }
  const auto compute = [&] { return extractor.compute(computed, base, size); };
  if (has_features) {
    corpus.values = cached_features(config, [&] { return extractor.content(computed); }, compute);
  } else if (size > 0) {
    corpus.values.append(compute());
  }
  return chain.shape();
}

}  // namespace trainhost
