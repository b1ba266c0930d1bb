#include "tasks/scores.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace trainhost {

double Scores::operator[](std::string_view metric) const {
  const auto found = std::ranges::find(metrics, metric, &std::pair<std::string, double>::first);
  return found == metrics.end() ? std::numeric_limits<double>::quiet_NaN() : found->second;
}

bool higher_is_better(std::string_view metric) {
  return metric == "accuracy" || metric == "f1" || metric == "auroc" || metric == "r2" ||
         metric == "coverage";
}

bool needs_calibration(const Config& config) {
  return config.conformal || config.task == Task::anomaly_detection;
}

std::unique_ptr<Scorer> make_scorer(const Config& config, const Dataset& dataset,
                                    const Calibration& calibration) {
  if (config.task == Task::classification) return class_scorer(config, dataset);
  return (config.task == Task::anomaly_detection ? anomaly_scorer : value_scorer)(config, dataset,
                                                                                  calibration);
}

std::vector<std::string> metric_names(const Config& config, const Dataset& dataset) {
  std::vector<std::string> names;
  for (const auto& [name, value] : make_scorer(config, dataset)->scores().metrics)
    names.push_back(name);
  return names;
}

double area_under_roc(std::vector<double> positives, std::vector<double> negatives) {
  const auto is_nan = [](double score) { return std::isnan(score); };
  if (std::ranges::any_of(positives, is_nan) || std::ranges::any_of(negatives, is_nan)) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  const auto pairs = static_cast<double>(positives.size() * negatives.size());
  // Only the smaller side is sorted.
  const bool swaps = positives.size() < negatives.size();
  if (swaps) std::swap(positives, negatives);
  std::ranges::sort(negatives);
  double wins = 0;
  for (const double score : positives) {
    const auto tied = std::ranges::equal_range(negatives, score);
    wins += static_cast<double>(tied.begin() - negatives.begin()) +
            (static_cast<double>(tied.size()) / 2);
  }
  return (swaps ? pairs - wins : wins) / pairs;
}

double point_loss(std::string_view loss, double error, double huber_delta) {
  if (loss == "mse") return error * error;
  if (loss == "mae") return std::abs(error);
  const double within = std::min(std::abs(error), huber_delta);
  return within * (std::abs(error) - (within / 2));
}

}  // namespace trainhost
