#include "train/perturbation.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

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
  double level;
  double slope;
  double bow;

  double at(double place) const { return level + place * slope + (2 * place * place - 1) * bow; }
};

}  // namespace

void perturb(std::span<float> sample, int64_t channels, double strength, Random& random) {
  const int64_t rows = std::ssize(sample) / channels;
  if (rows < 2 || random.uniform() >= kShareChanged) return;
  const auto draw = [&](double most) { return strength * random.uniform(-most, most); };
  const auto last = static_cast<double>(rows - 1);
  const Curve delay{draw(2 * kShift), draw(kBend), draw(kBend / 2)};
  const Curve gain{draw(kGain), draw(kGain), draw(kGain)};
  const double noise = kNoise * random.uniform();

  std::vector<float> recorded(rows);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const std::span<float> series = sample.subspan(channel * rows, rows);
    std::ranges::copy(series, recorded.begin());
    double mean = 0;
    double step = 0;
    for (const float value : recorded) mean += value / (last + 1);
    for (int64_t row = 1; row < rows; ++row) {
      step += std::abs(recorded[row] - recorded[row - 1]) / last;
    }
    for (int64_t row = 0; row < rows; ++row) {
      const double place = 2 * static_cast<double>(row) / last - 1;
      // The nearest row: a mean of two would take the power out of a vibration.
      const double from = std::clamp((place + delay.at(place) + 1) * last / 2, 0.0, last);
      const double value = recorded[std::lround(from)];
      series[row] =
          static_cast<float>(value + (value - mean) * gain.at(place) + draw(noise) * step);
    }
  }
}

}  // namespace trainhost
