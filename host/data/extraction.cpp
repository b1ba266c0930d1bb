#include "data/extraction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "config/yaml.hpp"
#include "data/cache.hpp"
#include "features/augmenters.hpp"
#include "features/frame_chain.hpp"
#include "formats/series.hpp"
#include "parallel.hpp"
#include "text/suggestion.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

// A long strip is shared among threads in jobs of this many frames.
constexpr int64_t kFramesInAJob = 64;

// The lowest and the highest gain, by the class.
using Gains = std::map<int64_t, std::pair<double, double>>;

Gains read_gains(const Config& config, const Corpus& corpus) {
  Gains gains;
  if (!config.gain_variations) return gains;
  for (const Setting& item : config.gain_variations->items) {
    if (config.task != Task::classification)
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
  const Config& config;
  const Framing& framing;
  const Corpus& corpus;
  FrameChain chain;
  Gains gains;
  Augmenter augment;

  void compute_frame(const Strip& strip, int64_t index, Random& random, float* out) const {
    const Recording& recording = corpus.recordings[strip.recording];
    const int64_t first = strip.first + (index * framing.hop);
    Frame frame(corpus.channels);
    for (int64_t channel = 0; channel < corpus.channels; ++channel) {
      const auto rows =
          corpus.values_of(recording).subspan((channel * recording.length) + first, framing.size);
      frame[channel].assign(rows.begin(), rows.end());
    }
    if (strip.kind == Strip::Kind::augmented) augment(frame, random);
    if (strip.kind == Strip::Kind::gained) {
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
      std::ranges::transform(chain(std::move(frame[channel])),
                             out + (channel * strip.channel_stride),
                             [&](double value) { return checked_float(value, place); });
    }
  }

  // `base` is the offset at which the result will be stored.
  Store<float> compute(std::span<const Strip> strips, size_t base, size_t size) const {
    std::vector<std::pair<const Strip*, int64_t>> jobs;
    for (const Strip& strip : strips) {
      for (int64_t first = 0; first < strip.frames; first += kFramesInAJob)
        jobs.emplace_back(&strip, first);
    }
    Store<float> values(size);
    parallel_for(jobs.size(), config.num_threads, [&](size_t job) {
      const auto [strip, first] = jobs[job];
      Random random(config.seed, Random::Purpose::augmentation, job);
      for (int64_t i = first; i < std::min(first + kFramesInAJob, strip->frames); ++i) {
        compute_frame(*strip, i, random, &values[strip->offset - base + (i * strip->frame_stride)]);
      }
    });
    return values;
  }

  Digest content(std::span<const Strip> strips) const {
    std::vector<int64_t> plan{corpus.channels, framing.size, framing.hop,
                              augment || !gains.empty() ? config.seed : 0};
    for (const Strip& strip : strips) {
      const Recording& recording = corpus.recordings[strip.recording];
      plan.insert(plan.end(),
                  {static_cast<int64_t>(recording.offset), recording.length, recording.label,
                   strip.first, strip.frames, static_cast<int64_t>(strip.kind)});
    }
    Digest digest;
    digest.add_array<float>(corpus.values).add_array<int64_t>(plan);
    for (const auto& [label, range] : gains)
      digest.add(corpus.labels[label] + std::to_string(label));
    return digest.add(config.augmenters ? yaml_flow(*config.augmenters) : "");
  }

  void add_copies(std::vector<Strip>& strips) const {
    const size_t originals = strips.size();
    for (size_t i = 0; i < originals; ++i) {
      Strip copy = strips[i];
      if (copy.split != 0) continue;
      copy.kind = Strip::Kind::augmented;
      if (augment) strips.insert(strips.end(), config.augment_copies, copy);
      copy.kind = Strip::Kind::gained;
      if (gains.contains(corpus.recordings[copy.recording].label)) strips.push_back(copy);
    }
  }
};

}  // namespace

sdk::Shape extract_frames(const Config& config, const Framing& framing, Corpus& corpus,
                          std::vector<Strip>& strips) {
  const Extractor extractor{
      config,
      framing,
      corpus,
      FrameChain(config, framing.size),
      read_gains(config, corpus),
      config.augmenters ? read_augmenters(*config.augmenters, framing.size) : Augmenter()};
  const bool has_features = has_frame_transforms(config);
  const size_t kept = has_features ? 0 : strips.size();
  extractor.add_copies(strips);

  const std::span<Strip> computed = std::span(strips).subspan(kept);
  const size_t base = has_features ? 0 : corpus.values.size();
  size_t size = 0;
  for (Strip& strip : computed) {
    strip.offset = base + size;
    strip.frame_stride = sdk::element_count(extractor.chain.shape());
    strip.channel_stride = strip.frames * strip.frame_stride;
    size += corpus.channels * strip.channel_stride;
  }
  const auto compute = [&] { return extractor.compute(computed, base, size); };
  if (has_features) {
    corpus.values = cached_features(config, [&] { return extractor.content(computed); }, compute);
  } else if (size > 0) {
    corpus.values.append(compute());
  }
  return extractor.chain.shape();
}

}  // namespace trainhost
