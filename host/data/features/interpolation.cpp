#include "data/features/interpolation.hpp"

#include <algorithm>
#include <cmath>

namespace trainhost {

double interpolate(std::span<const double> values, double position) {
  const size_t before = std::min(static_cast<size_t>(std::max(position, 0.0)), values.size() - 1);
  return std::lerp(values[before], values[std::min(before + 1, values.size() - 1)],
                   position - static_cast<double>(before));
}

std::vector<double> stretched(std::span<const double> values, size_t length) {
  std::vector<double> result(length, values[0]);
  for (size_t i = 1; i < length; ++i) {
    result[i] = interpolate(
        values, static_cast<double>(i * (values.size() - 1)) / static_cast<double>(length - 1));
  }
  return result;
}

}  // namespace trainhost
