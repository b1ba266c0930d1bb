#include "data/features/image_geometry.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace trainhost {
namespace {

constexpr int kWeightBits = 22;

struct Filter {
  double reach;
  double (*weight)(double distance);
};

constexpr Filter kLinear{1, [](double x) { return 1 - x; }};
constexpr Filter kCubic{2, [](double x) {
                          return x < 1 ? (((1.5 * x) - 2.5) * x * x) + 1
                                       : -0.5 * (((((x - 5) * x) + 8) * x) - 4);
                        }};

// What one output pixel takes from a run of input pixels.
struct Taps {
  int first = 0;
  std::vector<int32_t> weights;
};

Taps taps_of(int index, int from, int to, const Filter& filter) {
  const double scale = static_cast<double>(from) / to;
  const double width = std::max(scale, 1.0);
  const double centre = (index + 0.5) * scale;
  Taps taps;
  taps.first = std::max(0, static_cast<int>(std::lround(centre - (filter.reach * width))));
  const int end = std::min(from, static_cast<int>(std::lround(centre + (filter.reach * width))));
  std::vector<double> weights;
  for (int i = taps.first; i < end; ++i) {
    const double distance = std::abs((i - centre + 0.5) / width);
    weights.push_back(distance < filter.reach ? filter.weight(distance) : 0);
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (const double weight : weights) {
    taps.weights.push_back(
        static_cast<int32_t>(std::lround(std::ldexp(weight / total, kWeightBits))));
  }
  return taps;
}

// Along one axis.
Image resampled(const Image& image, bool across, int size, const Filter& filter) {
  const int from = across ? image.width : image.height;
  if (from == size) return image;
  std::vector<Taps> all_taps(size);
  for (int i = 0; i < size; ++i) all_taps[i] = taps_of(i, from, size, filter);
  Image result =
      blank_like(image, across ? size : image.width, across ? image.height : size, image.channels);
  const size_t step = across ? image.index(1, 0, 0) : image.index(0, 1, 0);
  for (int y = 0; y < result.height; ++y) {
    for (int x = 0; x < result.width; ++x) {
      const Taps& taps = all_taps[across ? x : y];
      const size_t start = across ? image.index(taps.first, y, 0) : image.index(x, taps.first, 0);
      for (int channel = 0; channel < image.channels; ++channel) {
        int64_t sum = 1 << (kWeightBits - 1);
        for (size_t i = 0; i < taps.weights.size(); ++i) {
          sum += int64_t{taps.weights[i]} * image.pixels[start + (i * step) + channel];
        }
        result.at(x, y, channel) = std::clamp<int64_t>(sum >> kWeightBits, 0, image.peak);
      }
    }
  }
  return result;
}

Image resized(const Image& image, int width, int height, const Filter& filter) {
  return resampled(resampled(image, true, width, filter), false, height, filter);
}

}  // namespace

Image resized(const Image& image, int width, int height) {
  return resized(image, width, height, kCubic);
}

Image resized_and_padded(const Image& image, int width, int height, uint8_t fill) {
  const double scale = std::min(static_cast<double>(width) / image.width,
                                static_cast<double>(height) / image.height);
  const auto scaled = [&](int size) {
    return std::max(1, static_cast<int>(std::nearbyint(size * scale)));
  };
  const Image inner = resized(image, scaled(image.width), scaled(image.height), kLinear);
  Image result = blank_like(image, width, height, image.channels);
  std::ranges::fill(result.pixels, fill * image.peak / 255);
  for (int y = 0; y < inner.height; ++y) {
    std::copy_n(&inner.pixels[inner.index(0, y, 0)], inner.index(0, 1, 0),
                &result.at((width - inner.width) / 2, y + ((height - inner.height) / 2)));
  }
  return result;
}

}  // namespace trainhost
