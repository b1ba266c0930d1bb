#include "train/perturbation.hpp"

#include <trainhost/dropout.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace trainhost {
namespace {

// The rest stay as recorded, so that training also sees what scoring will.
constexpr double kShareChanged = 0.75;
constexpr double kShift = 0.03;  // of the length
constexpr double kBend = 0.05;   // of half the length
constexpr double kGain = 0.1;
constexpr double kNoise = 1;  // of the mean step between rows

// A smooth curve over a series, whose first row is at -1 and last at 1.
struct Curve {
  float level;
  float slope;
  float bow;

  float at(float place) const {
    return level + (place * slope) + (((2 * place * place) - 1) * bow);
  }
};

// A number in [0, 1) for each count. A Random would take longer to seed than a sample to change.
float uniform(uint32_t key, uint32_t count) {
  constexpr uint32_t kStride = 0x9e3779b9U;
  return static_cast<float>(static_cast<int32_t>(th_mix(key + (count * kStride)) >> 8U)) * 0x1p-24F;
}

// In several chains, so that an addition does not wait for the last one.
template <class Term>
double sum_of(int64_t count, const Term& term) {
  std::array<double, 4> sums{};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int64_t chain = 0; chain < 4; ++chain) sums[chain] += term(i + chain);
  }
  for (; i < count; ++i) sums[0] += term(i);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace

void Perturber::perturb(std::span<float> sample, int64_t channels, double strength, uint32_t key) {
  const auto rows = static_cast<int32_t>(std::ssize(sample) / channels);
  uint32_t count = 0;
  if (rows < 2 || uniform(key, count++) >= kShareChanged) return;
  const auto draw = [&](double most) {
    return static_cast<float>(strength * most * ((2 * uniform(key, count++)) - 1));
  };
  const Curve delay{draw(2 * kShift), draw(kBend), draw(kBend / 2)};
  const Curve gain{draw(kGain), draw(kGain), draw(kGain)};
  const double noise = strength * kNoise * uniform(key, count++);

  sources_.resize(rows);
  gains_.resize(rows);
  const auto last = static_cast<float>(rows - 1);
  for (int32_t row = 0; row < rows; ++row) {
    const float place = (static_cast<float>(row) * (2 / last)) - 1;
    // The nearest row: a mean of two would take the power out of a vibration.
    const float middle = static_cast<float>(row) + 0.5F;
    sources_[row] =
        std::clamp(static_cast<int32_t>(middle + (delay.at(place) * last / 2)), 0, rows - 1);
    gains_[row] = gain.at(place);
  }
  for (int64_t channel = 0; channel < channels; ++channel, count += rows) {
    float* series = &sample[channel * rows];
    const auto mean =
        static_cast<float>(sum_of(rows, [&](int64_t row) { return series[row]; }) / rows);
    const double steps =
        sum_of(rows - 1, [&](int64_t row) { return std::abs(series[row + 1] - series[row]); });
    const auto reach = static_cast<float>(noise * steps / last);
    moved_.resize(rows);
    std::ranges::transform(sources_, moved_.begin(), [&](int32_t row) { return series[row]; });
    for (int32_t row = 0; row < rows; ++row)
      series[row] = moved_[row] + ((moved_[row] - mean) * gains_[row]) +
                    (((2 * uniform(key, count + row)) - 1) * reach);
  }
}

}  // namespace trainhost
