// Normalisation: what is subtracted from each channel or target, and what it is then divided by.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace trainhost {

// Some rows of every channel, in an array of floats.
struct Rows {
  size_t offset = 0;
  int64_t count = 0;
  int64_t channel_stride = 0;
  int64_t row_stride = 1;
};

struct Scaling {
  std::vector<double> offset;  // both are empty where nothing is scaled
  std::vector<double> scale;

  void apply(std::span<float> values, std::span<const Rows> parts) const;
  // This scaling, with `sign` times the origins added to its offsets.
  Scaling shifted(std::span<const double> origins, double sign) const;
  double restored(double scaled, size_t channel) const {
    return scale.empty() ? scaled : (scaled * scale[channel]) + offset[channel];
  }
};

// `method` is zscore, with the population's deviation, or minmax. A constant channel's scale is 1.
// NaN stands for a missing value, and does not count.
Scaling fit_scaling(std::string_view method, std::span<const float> values, int64_t channels,
                    std::span<const Rows> parts);

// Scales the values to a mean of 0 and a deviation of 1, unless they are all equal.
void standardize(std::span<float> values);

}  // namespace trainhost
