#include "data/features/image_chain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "data/features/image_geometry.hpp"
#include "data/features/image_tones.hpp"

namespace trainhost {
namespace {

struct Request {
  const FeatureSettings& config;
  int width;
  int height;

  Image in_its_channels(Image image) const {
    const auto channels = static_cast<int>(config.image_num_channel.value_or(image.channels));
    return with_channels(std::move(image), channels);
  }
  int kernel_size(int64_t size, const char* key) const {
    if (size % 2 == 0) config.reject(feature_key(key), "must be 1, 3, 5 or 7");
    return static_cast<int>(size);
  }
};

Image mapped(Image image, const auto& level) {
  for (uint16_t& pixel : image.pixels) pixel = level(pixel);
  return image;
}

// Gives an image 8 bits, for the transforms that are defined on 256 levels.
Image in_bytes(Image image, const std::string& transform, const FeatureSettings& config) {
  constexpr int kFewLevels = 16;
  const int peak = std::exchange(image.peak, 255);
  if (peak == 255) return image;
  const auto [low, high] = std::ranges::minmax(image.pixels);
  if (high > low && (high - low) * 255 < kFewLevels * peak) {
    config.reject(feature_key("feat_ext_transform"),
                  fmt::format("{} works on 8 bits, which would flatten an image whose levels are "
                              "{} to {} of {}; put AUTOCONTRAST before it",
                              transform, low, high, peak));
  }
  return mapped(std::move(image), [&](int pixel) { return ((pixel * 255) + (peak / 2)) / peak; });
}

Image local_contrast(const Image& image, const Request& request) {
  const std::vector<int64_t>& tiles = request.config.clahe_tile_grid_size;
  if (tiles.empty() || tiles.size() > 2) {
    request.config.reject(feature_key("clahe_tile_grid_size"), "expected [across, down]");
  }
  return clahe(with_channels(image, 1), request.config.clahe_clip_limit,
               static_cast<int>(tiles.front()), static_cast<int>(tiles.back()));
}

using Transform = Image (*)(const Image&, const Request&);

const std::map<std::string, Transform>& transforms() {
  using In = const Image&;
  using With = const Request&;
  static const std::map<std::string, Transform> table{
      {"GRAYSCALE", [](In image, With) { return with_channels(image, 1); }},
      {"RGB", [](In image, With) { return with_channels(image, 3); }},
      {"RESIZE",
       [](In image, With with) {
         return resized(with.in_its_channels(image), with.width, with.height);
       }},
      {"RESIZE_PAD",
       [](In image, With with) {
         return resized_and_padded(with.in_its_channels(image), with.width, with.height,
                                   static_cast<uint8_t>(with.config.pad_value));
       }},
      {"AUTOCONTRAST", [](In image, With) { return autocontrast(image); }},
      {"EQUALIZE", [](In image, With) { return equalized(image); }},
      {"INVERT",
       [](In image, With) { return mapped(image, [&](int pixel) { return image.peak - pixel; }); }},
      {"CLAHE", local_contrast},
      {"SOBEL",
       [](In image, With with) {
         return sobel(with_channels(image, 1), with.config.sobel_mode,
                      with.kernel_size(with.config.sobel_ksize, "sobel_ksize"));
       }},
      {"LAPLACIAN",
       [](In image, With with) {
         return laplacian(with_channels(image, 1),
                          with.kernel_size(with.config.laplacian_ksize, "laplacian_ksize"));
       }},
      {"BINARIZE", [](In image, With with) {
         return mapped(with_channels(image, 1),
                       [&](int pixel) { return pixel >= with.config.binary_threshold ? 255 : 0; });
       }}};
  return table;
}

// `source(x, y)` is where a pixel comes from, both measured from the centre. Outside is black.
Image moved(const Image& image, const auto& source) {
  Image result = blank_like(image, image.width, image.height, image.channels);
  const double middle_x = (image.width - 1) / 2.0;
  const double middle_y = (image.height - 1) / 2.0;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const auto [across, down] = source(x - middle_x, y - middle_y);
      const auto from_x = static_cast<int>(std::lround(across + middle_x));
      const auto from_y = static_cast<int>(std::lround(down + middle_y));
      if (from_x < 0 || from_x >= image.width || from_y < 0 || from_y >= image.height) continue;
      std::copy_n(&image.pixels[image.index(from_x, from_y, 0)], image.channels, &result.at(x, y));
    }
  }
  return result;
}

Image jittered(Image image, const FeatureSettings& config, Random& random) {
  const auto factor = [&](double most) { return random.uniform(1 - most, 1 + most); };
  const double brightness = factor(config.color_jitter_brightness);
  const double contrast = factor(config.color_jitter_contrast);
  const double saturation = factor(config.color_jitter_saturation);
  const double hue = 2 * std::numbers::pi * (factor(config.color_jitter_hue) - 1);
  const Image grey = with_channels(image, 1);
  const double mean = std::reduce(grey.pixels.begin(), grey.pixels.end(), 0.0) /
                      static_cast<double>(grey.pixels.size());
  // A turn of the colour about the axis of the greys.
  const double shared = (1 - std::cos(hue)) / 3;
  const double twist = std::sin(hue) / std::numbers::sqrt3;
  const std::array mixture{std::cos(hue) + shared, shared - twist, shared + twist};
  const Image before = image;
  const size_t channels = image.channels;
  for (size_t i = 0; i < image.pixels.size(); ++i) {
    double value = 0;
    for (size_t j = 0; j < 3; ++j)
      value += mixture[j] * before.pixels[i - (i % channels) + ((i + j) % channels)];
    value = std::lerp(static_cast<double>(grey.pixels[i / channels]), value, saturation);
    value = brightness * std::lerp(mean, value, contrast);
    image.pixels[i] = std::clamp<int64_t>(std::llround(value), 0, image.peak);
  }
  return image;
}

}  // namespace

bool has_image_transforms(const FeatureSettings& config) {
  return !config.augmentation_transform.empty() ||
         std::ranges::any_of(config.feat_ext_transform,
                             [](const std::string& name) { return transforms().contains(name); });
}

Image transformed(Image image, const FeatureSettings& config, const Image& first) {
  if (config.image_num_channel == 2)
    config.reject(feature_key("image_num_channel"), "must be 1 or 3");
  const Request request{config, static_cast<int>(config.image_width.value_or(first.width)),
                        static_cast<int>(config.image_height.value_or(first.height))};
  for (const std::string& name : config.feat_ext_transform) {
    if (!transforms().contains(name)) {
      config.reject(feature_key("feat_ext_transform"), name + " is not for images; remove it");
    }
    if (std::ranges::count(std::array{"EQUALIZE", "CLAHE", "SOBEL", "LAPLACIAN", "BINARIZE"},
                           name) > 0)
      image = in_bytes(std::move(image), name, config);
    image = transforms().at(name)(image, request);
  }
  if (config.trained_image_channels)
    return with_channels(std::move(image), static_cast<int>(*config.trained_image_channels));
  return request.in_its_channels(std::move(image));
}

Image augmented(Image image, const FeatureSettings& config, Random& random) {
  for (const std::string& name : config.augmentation_transform) {
    if (name == "COLOR_JITTER") {
      image = jittered(std::move(image), config, random);
    } else if (name == "RANDOM_ROTATION") {
      const double angle =
          config.random_rotation_deg * random.uniform(-1, 1) * std::numbers::pi / 180;
      image = moved(image, [cos = std::cos(angle), sin = std::sin(angle)](double x, double y) {
        return std::pair((cos * x) - (sin * y), (sin * x) + (cos * y));
      });
    } else if (name == "RANDOM_HORIZONTAL_FLIP") {
      if (random.uniform() >= config.horizontal_flip_prob) continue;
      image = moved(image, [](double x, double y) { return std::pair(-x, y); });
    } else if (random.uniform() < config.vertical_flip_prob) {
      image = moved(image, [](double x, double y) { return std::pair(x, -y); });
    }
  }
  return image;
}

}  // namespace trainhost
