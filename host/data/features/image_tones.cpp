#include "data/features/image_tones.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace trainhost {
namespace {

using Histogram = std::array<int64_t, 256>;
using ToneTable = std::array<uint8_t, 256>;

uint8_t to_byte(double value) {
  return static_cast<uint8_t>(std::clamp(value, 0.0, 255.0));
}

// `level(counts, lowest, highest, value)` is the byte that a value becomes, in a channel that has
// several.
Image remapped(Image image, const auto& level) {
  const int peak = std::exchange(image.peak, 255);
  for (int channel = 0; channel < image.channels; ++channel) {
    std::vector<int64_t> counts(peak + 1);
    for (size_t i = channel; i < image.pixels.size(); i += image.channels)
      ++counts[image.pixels[i]];
    int lowest = 0;
    int highest = peak;
    while (counts[lowest] == 0) ++lowest;
    while (counts[highest] == 0) --highest;
    std::vector<uint8_t> table(peak + 1);
    for (int value = lowest; value <= highest; ++value)
      table[value] = lowest == highest ? static_cast<int>(value * 255.0 / peak)
                                       : level(counts, lowest, highest, value);
    for (size_t i = channel; i < image.pixels.size(); i += image.channels) {
      image.pixels[i] = table[image.pixels[i]];
    }
  }
  return image;
}

// Mirrors an index at the edges, which are not repeated.
int reflected(int index, int size) {
  if (size == 1) return 0;
  const int period = 2 * (size - 1);
  index = std::abs(index) % period;
  return index < size ? index : period - index;
}

// Equalises a tile, after spreading what is over the limit across all the levels.
ToneTable clipped_table(Histogram counts, double clip_limit, int area) {
  if (clip_limit > 0) {
    const int64_t limit = std::max<int64_t>(1, static_cast<int64_t>(clip_limit * area / 256));
    int64_t excess = 0;
    for (int64_t& count : counts)
      excess += std::max<int64_t>(0, std::exchange(count, std::min(count, limit)) - limit);
    for (int64_t& count : counts) count += excess / 256;
    const int64_t rest = excess % 256;
    for (int64_t i = 0; i < rest; ++i) ++counts[i * (256 / rest)];
  }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  ToneTable table{};
  std::ranges::transform(counts, table.begin(), [&](int64_t below) {
    return to_byte(std::nearbyint(static_cast<float>(below) * (255.0F / static_cast<float>(area))));
  });
  return table;
}

// The two tiles whose centres a pixel is between, and its share of the way.
struct Between {
  Between(int position, int tile_size, int tiles) {
    const float at = (static_cast<float>(position) * (1.0F / static_cast<float>(tile_size))) - 0.5F;
    const auto before = static_cast<int>(std::floor(at));
    first = std::max(before, 0);
    second = std::min(before + 1, tiles - 1);
    share = at - std::floor(at);
  }
  float mix(float a, float b) const { return (a * (1 - share)) + (b * share); }

  int first;
  int second;
  float share;
};

// Binomial smoothing and `order` differences, of `size` taps, or of 3 where those need more.
std::vector<int> derivative_kernel(int order, int size) {
  std::vector<int> kernel{1};
  for (int step = 0; step < std::max(size - 1, order > 0 ? 2 : 0); ++step) {
    kernel.push_back(0);
    for (size_t i = kernel.size() - 1; i > 0; --i)
      kernel[i] += (step < order ? -1 : 1) * kernel[i - 1];
  }
  return kernel;
}

// Up to its sign, for an odd order.
std::vector<double> derivative(const Image& image, int x_order, int y_order, int size) {
  const std::vector<int> across = derivative_kernel(x_order, size);
  const std::vector<int> down = derivative_kernel(y_order, size);
  const auto wide = static_cast<int>(across.size());
  const auto tall = static_cast<int>(down.size());
  std::vector<double> result(image.pixels.size());
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      int sum = 0;
      for (int j = 0; j < tall; ++j) {
        const int row = reflected(y + j - (tall / 2), image.height);
        for (int i = 0; i < wide; ++i) {
          sum += down[j] * across[i] * image.at(reflected(x + i - (wide / 2), image.width), row);
        }
      }
      result[image.index(x, y, 0)] = sum;
    }
  }
  return result;
}

Image edges(Image image, int order, int size, const auto& strength) {
  std::ranges::transform(derivative(image, order, 0, size), derivative(image, 0, order, size),
                         image.pixels.begin(),
                         [&](double x, double y) { return to_byte(std::abs(strength(x, y))); });
  return image;
}

}  // namespace

Image with_channels(Image image, int channels) {
  if (image.channels == channels) return image;
  Image result = blank_like(image, image.width, image.height, channels);
  for (size_t i = 0; i < result.pixels.size(); ++i) {
    if (channels == 3) {
      result.pixels[i] = image.pixels[i / 3];
      continue;
    }
    const uint16_t* rgb = &image.pixels[3 * i];  // weighted as in ITU-R 601, in 16 bits
    result.pixels[i] = ((19595U * rgb[0]) + (38470U * rgb[1]) + (7471U * rgb[2]) + 32768U) >> 16U;
  }
  return result;
}

Image autocontrast(Image image) {
  return remapped(std::move(image), [](const auto& /*counts*/, int lowest, int highest, int value) {
    const double scale = 255.0 / (highest - lowest);
    const double offset = lowest * scale;
    const double scaled = value * scale;
    return to_byte(scaled - offset);
  });
}

Image equalized(Image image) {
  return remapped(std::move(image), [](const auto& counts, int, int highest, int value) {
    const auto below = [&](int end) { return std::reduce(counts.begin(), counts.begin() + end); };
    const int64_t step = below(highest) / 255;
    return static_cast<uint8_t>(
        step == 0 ? value : std::min<int64_t>(255, (below(value) + (step / 2)) / step));
  });
}

Image clahe(const Image& image, double clip_limit, int tiles_across, int tiles_down) {
  // Unless the tiles divide both sides, both grow.
  const int growth = image.width % tiles_across == 0 && image.height % tiles_down == 0 ? 0 : 1;
  const int width = (image.width / tiles_across) + growth;
  const int height = (image.height / tiles_down) + growth;
  std::vector<ToneTable> tables;
  for (int tile = 0; tile < tiles_across * tiles_down; ++tile) {
    Histogram counts{};
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        ++counts[image.at(reflected((tile % tiles_across * width) + x, image.width),
                          reflected((tile / tiles_across * height) + y, image.height))];
      }
    }
    tables.push_back(clipped_table(counts, clip_limit, width * height));
  }
  Image result = image;
  for (int y = 0; y < image.height; ++y) {
    const Between rows(y, height, tiles_down);
    for (int x = 0; x < image.width; ++x) {
      const Between columns(x, width, tiles_across);
      const auto in_row = [&](int row) {
        return columns.mix(tables[(row * tiles_across) + columns.first][image.at(x, y)],
                           tables[(row * tiles_across) + columns.second][image.at(x, y)]);
      };
      result.at(x, y) = to_byte(std::nearbyint(rows.mix(in_row(rows.first), in_row(rows.second))));
    }
  }
  return result;
}

Image sobel(const Image& image, std::string_view mode, int size) {
  const double across = mode == "y" ? 0 : 1;
  const double down = mode == "x" ? 0 : 1;
  return edges(image, 1, size,
               [&](double x, double y) { return std::sqrt((across * x * x) + (down * y * y)); });
}

Image laplacian(const Image& image, int size) {
  return edges(image, 2, size, std::plus());
}

}  // namespace trainhost
