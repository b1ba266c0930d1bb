#include "data/tasks/scores.hpp"

#include <fmt/format.h>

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
         metric == "coverage" || metric == "micro_f1" || metric == "exact_match" ||
         metric == "average_precision";
}

std::string format_metric(std::string_view metric, double value) {
  if (metric == "accuracy" || metric == "exact_match" || metric == "coverage" ||
      metric == "false_alarm_rate")
    return fmt::format("{:.2f}%", 100 * value);
  const bool is_plain = value == 0 || (std::abs(value) < 1e6 && std::abs(value) >= 1e-3);
  const int decimals = std::abs(value) < 100 ? 4 : std::abs(value) < 10'000 ? 2 : 0;
  return is_plain ? fmt::format("{:.{}f}", value, decimals) : fmt::format("{:.3e}", value);
}

std::string describe_scores(const Scores& scores, std::span<const std::string> metrics) {
  std::string text;
  for (const std::string& metric : metrics) {
    if (std::isnan(scores[metric])) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : "  ", metric,
                        format_metric(metric, scores[metric]));
  }
  return text;
}

bool needs_calibration(const InferenceSettings& config) {
  return config.conformal || config.task.reconstructs();
}

std::unique_ptr<Scorer> make_scorer(const InferenceSettings& config, const Dataset& dataset,
                                    const Calibration& calibration) {
  if (config.task.classifies()) return class_scorer(config, dataset);
  if (config.task.labels_steps()) return step_scorer(config, dataset);
  if (config.task.is_multilabel()) return label_set_scorer(config, dataset);
  return (config.task.reconstructs() ? anomaly_scorer : value_scorer)(config, dataset, calibration);
}

std::vector<std::string> metric_names(const InferenceSettings& config, const Dataset& dataset) {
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
