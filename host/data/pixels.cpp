#include "data/pixels.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/parallel.hpp"
#include "data/features/image_chain.hpp"

namespace trainhost {
namespace {

// Arrays may be given beside images, as for the test split.
void require_bytes(const Corpus& corpus) {
  const auto is_byte = [](float value) {
    return value >= 0 && value <= 255 && value == static_cast<float>(static_cast<int>(value));
  };
  for (const Recording& image : corpus.recordings) {
    if (std::ranges::all_of(corpus.values_of(image), is_byte)) continue;
    reject(
        "{}: the other data is images, so this must hold whole numbers from 0 to 255; save it so",
        corpus.name_of(image));
  }
}

void add_copies(const DataSettings& config, Corpus& corpus, std::vector<Piece>& training) {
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
    if (corpus.has_deep_pixels) image.peak = 65'535;
    const double level = 255.0 / image.peak;
    const std::span<const float> from = pixels_of(index % originals);
    for (size_t i = 0; i < size; ++i) image.pixels[i] = std::lround(from[planar(i)] / level);
    Random random(config.seed, Random::Purpose::augmentation, index);
    image = augmented(std::move(image), config, random);
    const std::span<float> to = pixels_of(originals + index);
    for (size_t i = 0; i < size; ++i) to[planar(i)] = static_cast<float>(level * image.pixels[i]);
  });
}

double of_channel(const std::vector<double>& numbers, const char* key, const DataSettings& config,
                  const Corpus& corpus, int64_t channel) {
  if (numbers.size() != 1 && std::ssize(numbers) != corpus.channels) {
    config.reject(feature_key(key),
                  fmt::format("give one number, or one for each of the images' {} channels",
                              corpus.channels));
  }
  return numbers[channel % numbers.size()];
}

}  // namespace

Pixels finish_images(const DataSettings& config, Corpus& corpus, std::vector<Piece>& training) {
  if (config.scale != 1) config.reject(feature_key("scale"), "for images, write image_scale");
  if (!corpus.has_deep_pixels) require_bytes(corpus);
  if (!config.augmentation_transform.empty()) add_copies(config, corpus, training);
  if (corpus.has_deep_pixels) {
    const size_t plane = sdk::element_count(corpus.fixed_shape) / corpus.channels;
    for (size_t start = 0; start < corpus.values.size(); start += plane) {
      const auto channel = static_cast<int64_t>(start / plane) % corpus.channels;
      const double mean = of_channel(config.image_mean, "image_mean", config, corpus, channel);
      const double scale = of_channel(config.image_scale, "image_scale", config, corpus, channel);
      for (float& value : std::span(corpus.values).subspan(start, plane))
        value = static_cast<float>(((value / 255.0) - mean) / scale);
    }
    return {};
  }
  Pixels pixels{Store<uint8_t>(corpus.values.size()), {}};
  std::ranges::copy(corpus.values, pixels.bytes.begin());
  for (int64_t channel = 0; channel < corpus.channels; ++channel) {
    const double mean = of_channel(config.image_mean, "image_mean", config, corpus, channel);
    const double scale = of_channel(config.image_scale, "image_scale", config, corpus, channel);
    for (int level = 0; level < Pixels::kLevels; ++level)
      pixels.levels.push_back(static_cast<float>(((level / 255.0) - mean) / scale));
  }
  const size_t size = sdk::element_count(corpus.fixed_shape);
  for (const Recording& image : corpus.recordings)
    expand_image(pixels, image.offset, std::span(corpus.values).subspan(image.offset, size));
  return pixels;
}

void expand_image(const Pixels& pixels, size_t offset, std::span<float> image) {
  const size_t channels = pixels.levels.size() / Pixels::kLevels;
  const size_t plane = image.size() / channels;
  for (size_t channel = 0; channel < channels; ++channel) {
    const float* levels = &pixels.levels[channel * Pixels::kLevels];
    const uint8_t* from = &pixels.bytes[offset + (channel * plane)];
    std::transform(from, from + plane, &image[channel * plane],
                   [&](uint8_t byte) { return levels[byte]; });
  }
}

}  // namespace trainhost
