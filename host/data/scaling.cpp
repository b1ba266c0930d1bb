#include "data/scaling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace trainhost {
namespace {

void for_each_value(auto values, int64_t channel, std::span<const Rows> parts, const auto& take) {
  for (const Rows& rows : parts) {
    const size_t start = rows.offset + (channel * rows.channel_stride);
    for (int64_t i = 0; i < rows.count; ++i) take(values[start + (i * rows.row_stride)]);
  }
}

}  // namespace

void Scaling::apply(std::span<float> values, std::span<const Rows> parts) const {
  for (int64_t channel = 0; channel < std::ssize(offset); ++channel) {
    for_each_value(values, channel, parts, [&](float& value) {
      value = static_cast<float>((value - offset[channel]) / scale[channel]);
    });
  }
}

Scaling fit_scaling(std::string_view method, std::span<const float> values, int64_t channels,
                    std::span<const Rows> parts) {
  Scaling scaling;
  for (int64_t channel = 0; channel < channels; ++channel) {
    double count = 0;
    double sum = 0;
    double low = std::numeric_limits<double>::infinity();
    double high = -low;
    for_each_value(values, channel, parts, [&](double value) {
      ++count;
      sum += value;
      low = std::min(low, value);
      high = std::max(high, value);
    });
    if (method == "minmax" || low == high) {
      scaling.offset.push_back(low);
      scaling.scale.push_back(low == high ? 1 : high - low);
      continue;
    }
    const double mean = sum / count;
    double squares = 0;
    for_each_value(values, channel, parts,
                   [&](double value) { squares += (value - mean) * (value - mean); });
    scaling.offset.push_back(mean);
    scaling.scale.push_back(std::sqrt(squares / count));
  }
  return scaling;
}

void standardize(std::span<float> values) {
  const Rows all{0, std::ssize(values)};
  fit_scaling("zscore", values, 1, {&all, 1}).apply(values, {&all, 1});
}

}  // namespace trainhost
