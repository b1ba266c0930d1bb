#include "data/tasks/errors.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace trainhost {
namespace {

constexpr size_t kRun = 64;
// Added to a divisor, it changes only one of 0.
constexpr double kTiny = std::numeric_limits<double>::min();

}  // namespace

Errors::Errors(const Dataset& dataset)
    : dataset_(dataset), units_(dataset.answers, 1), offsets_(dataset.answers) {
  squares_ = sizes_ = relative_sizes_ = means_ = spreads_ = offsets_;
  const Scaling& scaling = dataset.target_scaling;
  for (size_t answer = 0; !scaling.scale.empty() && answer < units_.size(); ++answer) {
    units_[answer] = scaling.scale[answer % scaling.scale.size()];
    offsets_[answer] = scaling.offset[answer % scaling.scale.size()];
  }
}

// In loops of few arrays and no branch, which the compiler vectorises.
void Errors::add(std::span<const double> predicted, std::span<const float> actual) {
  const double share = 1 / ++count_;
  for (size_t first = 0; first < units_.size(); first += kRun) {
    const size_t count = std::min(kRun, units_.size() - first);
    std::array<double, kRun> truths;
    std::array<double, kRun> guesses;
    for (size_t i = 0; i < count; ++i) {
      truths[i] = (actual[first + i] * units_[first + i]) + offsets_[first + i];
      guesses[i] = (predicted[first + i] * units_[first + i]) + offsets_[first + i];
    }
    for (size_t i = 0; i < count; ++i) {
      const double error = std::abs(guesses[i] - truths[i]);
      squares_[first + i] += error * error;
      sizes_[first + i] += error;
      relative_sizes_[first + i] +=
          2 * error / (std::abs(guesses[i]) + std::abs(truths[i]) + kTiny);
    }
    for (size_t i = 0; i < count; ++i) {
      const double before = truths[i] - means_[first + i];
      const double mean = means_[first + i] += before * share;
      spreads_[first + i] += before * (truths[i] - mean);
    }
  }
}

Scores Errors::scores(int64_t first, int64_t end, int64_t step) const {
  const auto mean = [&](const auto& measure) {
    double sum = 0;
    double count = 0;
    for (int64_t i = first; i < end; i += step, ++count) sum += measure(i);
    return sum / count;
  };
  const double mse = mean([&](int64_t i) { return squares_[i] / count_; });
  Scores scores;
  scores.add("mse", mse);
  scores.add("mae", mean([&](int64_t i) { return sizes_[i] / count_; }));
  scores.add("rmse", std::sqrt(mse));
  scores.add("r2", mean([&](int64_t i) {
               if (spreads_[i] == 0) return squares_[i] == 0 ? 1.0 : 0.0;  // as in scikit-learn
               return 1 - (squares_[i] / spreads_[i]);
             }));
  scores.add("smape", mean([&](int64_t i) { return 100 * relative_sizes_[i] / count_; }));
  if (dataset_.target_scaling.scale.empty()) return scores;
  scores.add("mse_normalized",
             mean([&](int64_t i) { return squares_[i] / count_ / (units_[i] * units_[i]); }));
  scores.add("mae_normalized", mean([&](int64_t i) { return sizes_[i] / count_ / units_[i]; }));
  return scores;
}

}  // namespace trainhost
