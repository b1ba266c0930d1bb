#include "data/pixels.hpp"

#include <fmt/format.h>

#include "features/image_chain.hpp"
#include "parallel.hpp"

namespace trainhost {
namespace {

void add_copies(const Config& config, Corpus& corpus, std::vector<Piece>& training) {
  const size_t originals = training.size();
  const size_t size = sdk::element_count(corpus.fixed_shape);
  for (size_t i = 0; i < originals * config.augment_copies; ++i) {
    Recording copy = corpus.recordings[training[i % originals].recording];
    copy.offset = corpus.values.size() + (i * size);
    training.push_back({corpus.recordings.size(), 0, copy.length});
    corpus.recordings.push_back(copy);
  }
  corpus.values.resize(corpus.values.size() + ((training.size() - originals) * size));
  const size_t channels = corpus.channels;
  const auto planar = [&](size_t i) { return (i % channels * (size / channels)) + (i / channels); };
  parallel_for(training.size() - originals, config.num_threads, [&](size_t index) {
    const auto pixels_of = [&](size_t piece) {
      return std::span(corpus.values)
          .subspan(corpus.recordings[training[piece].recording].offset, size);
    };
    Image image =
        blank_image(corpus.fixed_shape[2], corpus.fixed_shape[1], static_cast<int>(channels));
    const std::span<const float> from = pixels_of(index % originals);
    for (size_t i = 0; i < size; ++i) image.pixels[i] = static_cast<uint8_t>(from[planar(i)]);
    Random random(config.seed, Random::Purpose::augmentation, index);
    image = augmented(std::move(image), config, random);
    const std::span<float> to = pixels_of(originals + index);
    for (size_t i = 0; i < size; ++i) to[planar(i)] = image.pixels[i];
  });
}

double of_channel(const std::vector<double>& numbers, const char* key, const Config& config,
                  const Corpus& corpus, int64_t channel) {
  if (numbers.size() != 1 && std::ssize(numbers) != corpus.channels) {
    config.reject(feature_key(key),
                  fmt::format("give one number, or one for each of the images' {} channels",
                              corpus.channels));
  }
  return numbers[channel % numbers.size()];
}

}  // namespace

void finish_images(const Config& config, Corpus& corpus, std::vector<Piece>& training) {
  if (config.scale != 1) config.reject(feature_key("scale"), "for images, write image_scale");
  if (!config.augmentation_transform.empty()) add_copies(config, corpus, training);
  for (int64_t channel = 0; channel < corpus.channels; ++channel) {
    const double mean = of_channel(config.image_mean, "image_mean", config, corpus, channel);
    const double scale = of_channel(config.image_scale, "image_scale", config, corpus, channel);
    for (const Recording& image : corpus.recordings) {
      for (float& value : std::span(corpus.values)
                              .subspan(image.offset + (channel * image.length), image.length)) {
        value = static_cast<float>(((value / 255.0) - mean) / scale);
      }
    }
  }
}

}  // namespace trainhost
