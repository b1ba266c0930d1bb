#include "data/features/time_stretch.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace trainhost {
namespace {

constexpr int64_t kStretchCrossings = 8;  // of the sinc, on each side
constexpr int64_t kStepsOfACrossing = 1024;

// One side of a Hann-windowed sinc. A sine for each tap would cost more than a clip's features.
const std::vector<double>& tabulated_sinc() {
  static const std::vector<double> table = [] {
    std::vector<double> weights{1};
    for (int64_t i = 1; i <= kStretchCrossings * kStepsOfACrossing; ++i) {
      const double angle = std::numbers::pi * static_cast<double>(i) / kStepsOfACrossing;
      const double window = std::cos(angle / (2 * kStretchCrossings));
      weights.push_back(window * window * std::sin(angle) / angle);
    }
    return weights;
  }();
  return table;
}

double held_value(const std::vector<double>& values, int64_t row) {
  return values[std::clamp<int64_t>(row, 0, std::ssize(values) - 1)];
}

double filtered_value(const std::vector<double>& values, double position, double cutoff) {
  const std::vector<double>& sinc = tabulated_sinc();
  const double reach = kStretchCrossings / cutoff;
  const auto last = static_cast<int64_t>(std::floor(position + reach));
  double sum = 0;
  double total = 0;
  for (auto row = static_cast<int64_t>(std::ceil(position - reach)); row <= last; ++row) {
    const double steps = std::abs(static_cast<double>(row) - position) * cutoff * kStepsOfACrossing;
    const double weight = sinc[static_cast<size_t>(steps)];
    sum += weight * held_value(values, row);
    total += weight;
  }
  return sum / total;
}

// The start within `hop` / 2 of `wanted` whose first half is most like the rows from `natural` on.
int64_t best_grain(const Frame& frame, int64_t wanted, int64_t natural, int64_t hop) {
  const auto likeness = [&](int64_t start) {
    double product = 0;
    double energy = 0;
    for (const std::vector<double>& channel : frame) {
      for (int64_t i = 0; i < hop; ++i) {
        const double value = held_value(channel, start + i);
        product += value * held_value(channel, natural + i);
        energy += value * value;
      }
    }
    return energy > 0 ? product / std::sqrt(energy) : 0;
  };
  int64_t best = wanted;
  double most = likeness(wanted);
  for (int64_t start = wanted - (hop / 2); start <= wanted + (hop / 2); ++start) {
    if (const double own = likeness(start); own > most) {
      most = own;
      best = start;
    }
  }
  return best;
}

}  // namespace

Frame change_speed(const Frame& frame, double rate, double anchor) {
  Frame result = frame;
  for (size_t channel = 0; channel < frame.size(); ++channel) {
    for (size_t row = 0; row < frame[channel].size(); ++row) {
      const double position = anchor + ((static_cast<double>(row) - anchor) * rate);
      result[channel][row] = filtered_value(frame[channel], position, std::min(1.0, 1 / rate));
    }
  }
  return result;
}

Frame change_tempo(const Frame& frame, double rate, double anchor, int64_t hop) {
  const int64_t rows = std::ssize(frame[0]);
  Frame result(frame.size(), std::vector<double>(rows));
  int64_t start = 0;
  for (int64_t middle = 0; middle < rows + hop; middle += hop) {
    const int64_t wanted =
        std::llround(anchor + ((static_cast<double>(middle) - anchor) * rate)) - hop;
    start = middle == 0 ? wanted : best_grain(frame, wanted, start + hop, hop);
    for (int64_t i = std::max<int64_t>(0, hop - middle); i < 2 * hop; ++i) {
      const int64_t row = middle - hop + i;
      if (row >= rows) break;
      const double turns = static_cast<double>(i) / static_cast<double>(2 * hop);
      const double weight = (1 - std::cos(2 * std::numbers::pi * turns)) / 2;
      for (size_t channel = 0; channel < frame.size(); ++channel)
        result[channel][row] += weight * held_value(frame[channel], start + i);
    }
  }
  return result;
}

}  // namespace trainhost
