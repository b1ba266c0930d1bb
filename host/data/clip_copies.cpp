#include "data/clip_copies.hpp"

#include "base/log.hpp"
#include "base/parallel.hpp"
#include "base/text_file.hpp"
#include "config/yaml.hpp"
#include "data/feature_cache.hpp"
#include "data/features/audio.hpp"
#include "data/features/augmenters.hpp"

namespace trainhost {
namespace {

// Its result has the features of each clip's first copy, then of each one's second and so on, and
// after them all their labels.
struct ClipCopier {
  const DataSettings& config;
  const Backgrounds& backgrounds;
  const Corpus& corpus;
  std::span<const Piece> clips;
  AudioFeatures features{config};

  const Recording& original(size_t clip) const { return corpus.recordings[clips[clip].recording]; }
  size_t count() const { return clips.size() * config.augment_copies; }

  CopyForm form() const {
    return {.channels = corpus.channels,
            .rows = features.clip_length(),
            .clip_rate = config.sampling_rate,
            .has_spectra = config.audio_feature != "RAW",
            .classes =
                std::span(corpus.labels).first(config.task.classifies() ? corpus.labels.size() : 0),
            .backgrounds = backgrounds.recordings};
  }

  Digest content() const {
    std::vector<std::string> digests(clips.size());
    parallel_for(clips.size(), config.num_threads, [&](size_t clip) {
      digests[clip] = Digest()
                          .add(read_bytes(corpus.paths[original(clip).source]))
                          .add(std::to_string(original(clip).label))
                          .hex();
    });
    Digest all;
    all.add(config.augmenters ? yaml_flow(*config.augmenters) : "")
        .add(std::to_string(config.seed));
    for (const std::string& label : corpus.labels) all.add(label);
    for (const SourceDigest& source : backgrounds.sources) all.add(source.digest);
    for (const std::string& digest : digests) all.add(digest);
    return all;
  }

  Store<float> compute(const Augmenter& augment) const {
    const size_t size = sdk::element_count(corpus.fixed_shape);
    Store<float> values(count() * (size + 1));
    parallel_for(clips.size(), config.num_threads, [&](size_t clip) {
      const Recording& recording = original(clip);
      const std::string& name = corpus.sources[recording.source];
      const Frame sound = features.clip_of(features.read(corpus.paths[recording.source], name));
      if (std::ssize(sound) != corpus.channels)
        reject("{}: has changed while it was read; run this again", name);
      const auto place = [&] { return name + ", after training.augment_config,"; };
      for (size_t index = clip; index < count(); index += clips.size()) {
        Random random(config.seed, Random::Purpose::augmentation, index);
        AugmentedCopy copy{sound};
        augment(copy, random);
        float* out = &values[index * size];
        for (const float value : features.features_of(std::move(copy.frame), copy.masks))
          *out++ = checked_float(value / config.scale, place);
        values[(count() * size) + index] = static_cast<float>(copy.label.value_or(recording.label));
      }
    });
    return values;
  }
};

}  // namespace

void add_clip_copies(const DataSettings& config, const Backgrounds& backgrounds, Corpus& corpus,
                     std::vector<Piece>& training) {
  if (!config.augmenters) return;
  const std::vector<Piece> clips = training;
  const ClipCopier copier{config, backgrounds, corpus, clips};
  const Augmenter augment = read_augmenters(*config.augmenters, copier.form());
  if (const Setting* gain = config.augmenters->find("Gain");
      gain != nullptr && config.normalize_audio && corpus.channels == 1) {
    logger().warn("{}: {}: has no effect, since {} scales each copy to a peak of 1", gain->where,
                  gain->path, feature_key("normalize_audio"));
  }
  const Store<float> values = cached_features(
      config, [&] { return copier.content(); }, [&] { return copier.compute(augment); });
  const size_t size = sdk::element_count(corpus.fixed_shape);
  const size_t labels = copier.count() * size;  // where they start
  for (size_t index = 0; index < copier.count(); ++index) {
    Recording copy = copier.original(index % clips.size());
    copy.offset = corpus.values.size() + (index * size);
    copy.label = static_cast<int64_t>(values[labels + index]);
    training.push_back({corpus.recordings.size(), 0, copy.length});
    corpus.recordings.push_back(copy);
  }
  corpus.values.append(std::span(values).first(labels));
}

}  // namespace trainhost
