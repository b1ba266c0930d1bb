#include "data/resampling.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "config/settings.hpp"

namespace trainhost {
namespace {

constexpr double kMostUpsampling = 64;

// The weights of the rows from `first` on, for the value at one place. They add up to 1, at the
// series' ends too, so a constant stays as it is.
class SincWeights {
 public:
  SincWeights(double ratio, int64_t rows)
      : cutoff_(kSincCutoff / std::max(ratio, 1.0)), rows_(static_cast<double>(rows)) {}

  void move_to(double centre) {
    const double reach = kSincCrossings / cutoff_;
    const double start = std::max(0.0, std::ceil(centre - reach));
    const auto count = static_cast<size_t>(std::min(rows_ - 1, centre + reach) - start) + 1;
    first_ = static_cast<int64_t>(start);
    if (start - centre == lead_ && count == weights_.size()) return;  // as at a whole ratio
    lead_ = start - centre;
    weights_.resize(count);
    double sum = 0;
    for (size_t i = 0; i < count; ++i) {
      const double angle = std::numbers::pi * cutoff_ * (lead_ + static_cast<double>(i));
      const double window = std::cos(angle / (2 * kSincCrossings));
      sum += weights_[i] = window * window * (angle == 0 ? 1 : std::sin(angle) / angle);
    }
    for (double& weight : weights_) weight /= sum;
  }

  float operator()(const float* values, int64_t stride) const {
    double sum = 0;
    for (int64_t i = 0; i < std::ssize(weights_); ++i)
      sum += weights_[i] * values[(first_ + i) * stride];
    return static_cast<float>(std::clamp(sum, -3e38, 3e38));
  }

 private:
  double cutoff_;
  double rows_;
  int64_t first_ = 0;
  double lead_ = 1;
  std::vector<double> weights_;
};

// Of each run of `length` rows, which are `width` elements each, keeps every `step`-th.
template <class Element>
void thin_out(Store<Element>& elements, size_t length, size_t width, size_t step) {
  size_t kept = 0;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (i / width % length % step == 0) elements[kept++] = elements[i];
  }
  elements.resize(kept);
}

}  // namespace

void resample(Series& series, double ratio, const std::string& name) {
  if (ratio == 1) return;
  if (ratio < 1 / kMostUpsampling) {
    reject("{}: its rate is under a {}th of {}; correct one", name, kMostUpsampling,
           feature_key("sampling_rate"));
  }
  const int64_t rows = series.length;
  const auto length = static_cast<int64_t>(std::ceil((static_cast<double>(rows) / ratio) - 1e-9));
  const int64_t count = series.target_count;
  const bool has_row_targets = count > 0 && std::ssize(series.targets) == rows * count;
  Store<float> values(series.channels * std::max<int64_t>(length, 1));
  series.length = std::ssize(values) / series.channels;
  Store<float> targets(has_row_targets ? series.length * count : 0);
  Store<uint32_t> labels(series.row_labels.empty() ? 0 : series.length);
  SincWeights weights(ratio, rows);
  for (int64_t row = 0; row < series.length; ++row) {
    const double centre = static_cast<double>(row) * ratio;
    weights.move_to(centre);
    for (int64_t channel = 0; channel < series.channels; ++channel)
      values[(channel * series.length) + row] = weights(&series.values[channel * rows], 1);
    for (int64_t target = 0; has_row_targets && target < count; ++target)
      targets[(row * count) + target] = weights(&series.targets[target], count);
    if (!labels.empty()) labels[row] = series.row_labels[static_cast<size_t>(centre)];
  }
  series.values = std::move(values);
  series.row_labels = std::move(labels);
  if (has_row_targets) series.targets = std::move(targets);
}

void keep_every(Series& series, int64_t step) {
  thin_out(series.values, series.length, 1, step);
  // A whole sample's targets are one row, the first, and so they stay.
  thin_out(series.targets, series.length, series.target_count, step);
  thin_out(series.row_labels, series.length, 1, step);
  series.length = ((series.length - 1) / step) + 1;
}

}  // namespace trainhost
