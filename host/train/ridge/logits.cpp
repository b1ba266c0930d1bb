#include "train/ridge/logits.hpp"

#include <algorithm>
#include <cmath>

namespace trainhost {
namespace {

// The slope of the cross-entropy in the factor, which rises with it. As in Platt's scaling, labels
// are a little uncertain, so that scores which are all right give a finite factor.
double slope_at(double factor, const Dataset& dataset, const Folds& folds,
                std::span<const float> scores) {
  const int64_t count = dataset.answers;
  const double doubt = 1 / (static_cast<double>(folds.held.size()) + 2);
  double slope = 0;
  for (const Folds::Held& held : folds.held) {
    const std::span<const float> own = scores.first(count);
    scores = scores.subspan(count);
    const double highest = std::ranges::max(own);
    double total = 0;
    for (const float score : own) total += std::exp(factor * (score - highest));
    for (int64_t k = 0; k < count; ++k) {
      const bool is_one_of_many = dataset.task.classifies();
      const double given = is_one_of_many ? std::exp(factor * (own[k] - highest)) / total
                                          : 1 / (1 + std::exp(-factor * own[k]));
      const double label = is_one_of_many ? static_cast<double>(k == held.window.label)
                                          : dataset.targets_of(held.window)[k];
      slope +=
          own[k] *
          (given - std::lerp(label, 1 / static_cast<double>(is_one_of_many ? count : 2), doubt));
    }
  }
  return slope;
}

}  // namespace

void make_logits(const LossSettings& config, const Dataset& dataset, const Folds& folds,
                 RidgeFit& fit, std::vector<float>& held_out) {
  double low = 0.1;
  double high = 100;
  for (int halving = 0; halving < 10 && !held_out.empty(); ++halving) {
    const double middle = std::sqrt(low * high);
    (slope_at(middle, dataset, folds, held_out) > 0 ? high : low) = middle;
  }
  const double factor = std::sqrt(low * high);
  const auto logit = [&](double score, size_t k) {
    return (factor * score) +
           (config.weight_of_class.empty() ? 0 : std::log(config.weight_of_class[k]));
  };
  for (double& weight : fit.weights.values) weight *= factor;
  for (size_t k = 0; k < fit.bias.size(); ++k) fit.bias[k] = logit(fit.bias[k], k);
  for (size_t i = 0; i < held_out.size(); ++i)
    held_out[i] = static_cast<float>(logit(held_out[i], i % fit.bias.size()));
}

}  // namespace trainhost
