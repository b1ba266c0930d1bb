#include "outputs/export/npu/rescaling.hpp"

#include <algorithm>
#include <cmath>

namespace trainhost {
namespace {

constexpr int kLongestNpuShift = 31;
// A larger scale takes every whole number but 0 beyond a byte, as this one does.
constexpr double kLargestNpuScale = 255;

int npu_scale_bits(std::span<const double> factors, bool is_whole) {
  const bool only_shifts = std::ranges::all_of(
      factors, [](double factor) { return factor == std::ldexp(1, std::ilogb(factor)); });
  if (is_whole) return only_shifts ? 1 : 8;
  return only_shifts ? 8 : 12;
}

}  // namespace

NpuRescaling fit_npu_rescaling(std::span<const double> factors, std::span<const double> addends,
                               bool is_whole) {
  const double highest = std::ldexp(1, npu_scale_bits(factors, is_whole)) - 1;
  const double least = std::ldexp(1, -kLongestNpuShift);
  NpuRescaling fitted;
  for (size_t i = 0; i < factors.size(); ++i) {
    // A channel that hardly depends on x keeps its addend through the least factor that there is.
    const double factor = std::abs(factors[i]) < least ? least : factors[i];
    const int shift = std::clamp(std::ilogb(highest / std::abs(factor)), 0, kLongestNpuShift);
    double scale = std::round(std::ldexp(factor, shift));
    if (is_whole) scale = std::min(scale, kLargestNpuScale);
    // The scale's error then grows with the level, and not with a large bias.
    const double bias = addends[i] / factor;
    const double half = std::ldexp(0.5, shift) / scale;
    fitted.offsets.push_back(is_whole ? std::nearbyint(bias) + std::nearbyint(half) : bias + half);
    fitted.scales.push_back(scale);
    fitted.powers.push_back(std::ldexp(1, -shift));
  }
  return fitted;
}

}  // namespace trainhost
