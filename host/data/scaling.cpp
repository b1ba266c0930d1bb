#include "data/scaling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace trainhost {
namespace {

// In the order of memory, but each channel's values in the order of their rows.
void for_each_value(auto values, int64_t channels, std::span<const Rows> parts, const auto& take) {
  for (const Rows& rows : parts) {
    if (rows.channel_stride == 1) {
      for (int64_t i = 0; i < rows.count; ++i) {
        const auto row = values.subspan(rows.offset + (i * rows.row_stride), channels);
        for (int64_t channel = 0; channel < channels; ++channel) take(channel, row[channel]);
      }
      continue;
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      const size_t start = rows.offset + (channel * rows.channel_stride);
      for (int64_t i = 0; i < rows.count; ++i) take(channel, values[start + (i * rows.row_stride)]);
    }
  }
}

}  // namespace

void Scaling::apply(std::span<float> values, std::span<const Rows> parts) const {
  for_each_value(values, std::ssize(offset), parts, [&](int64_t channel, float& value) {
    value = static_cast<float>((value - offset[channel]) / scale[channel]);
  });
}

Scaling Scaling::shifted(std::span<const double> origins, double sign) const {
  Scaling moved = *this;
  for (size_t i = 0; i < std::min(origins.size(), offset.size()); ++i)
    moved.offset[i] += sign * origins[i];
  return moved;
}

Scaling fit_scaling(std::string_view method, std::span<const float> values, int64_t channels,
                    std::span<const Rows> parts) {
  struct Sums {
    double count = 0;
    double sum = 0;
    double low = std::numeric_limits<double>::infinity();
    double high = -std::numeric_limits<double>::infinity();
    double squares = 0;
  };
  std::vector<Sums> all(channels);
  for_each_value(values, channels, parts, [&](int64_t channel, double value) {
    if (std::isnan(value)) return;
    Sums& own = all[channel];
    ++own.count;
    own.sum += value;
    own.low = std::min(own.low, value);
    own.high = std::max(own.high, value);
  });
  Scaling scaling;
  for (const Sums& own : all) {
    const bool from_low = method == "minmax" || own.low == own.high;
    scaling.offset.push_back(own.count == 0 ? 0 : (from_low ? own.low : own.sum / own.count));
  }
  for_each_value(values, method == "minmax" ? 0 : channels, parts,
                 [&](int64_t channel, double value) {
                   const double distance = value - scaling.offset[channel];
                   if (!std::isnan(distance)) all[channel].squares += distance * distance;
                 });
  for (const Sums& own : all) {
    const double size =
        method == "minmax" ? own.high - own.low : std::sqrt(own.squares / own.count);
    scaling.scale.push_back(own.low < own.high ? size : 1);
  }
  return scaling;
}

void standardize(std::span<float> values) {
  const Rows all{0, std::ssize(values)};
  fit_scaling("zscore", values, 1, {&all, 1}).apply(values, {&all, 1});
}

}  // namespace trainhost
