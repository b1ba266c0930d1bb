#include "train/class_weights.hpp"

#include <algorithm>
#include <cmath>

#include "base/suggestion.hpp"
#include "base/text.hpp"

namespace trainhost {

namespace {

std::vector<double> count_classes(const Dataset& dataset) {
  std::vector<double> counts(dataset.labels.size());
  for (const Window& window : dataset.training) ++counts[window.label];
  return counts;
}

}  // namespace

bool has_rare_class(const Dataset& dataset) {
  if (!dataset.task.classifies()) return false;
  const auto [fewest, most] = std::ranges::minmax(count_classes(dataset));
  // Where no one class prevails, weights cost accuracy and gain no F1.
  return 10 * fewest < most && most > 0.8 * static_cast<double>(dataset.training.size());
}

std::vector<double> weigh_classes(const TrainingSettings& config, const Dataset& dataset) {
  if (!config.class_weights) return {};
  const std::vector<double> counts = count_classes(dataset);
  const double most = std::ranges::max(counts);
  std::vector<double> weights;
  const Setting& given = *config.class_weights;
  for (const double count : counts) {
    const double ratio = most / std::max(count, 1.0);
    weights.push_back(given.is("balanced") ? ratio : (given.is("rare") ? std::sqrt(ratio) : 1));
  }
  for (const Setting& item : given.items) {
    const auto found = std::ranges::find(dataset.labels, item.key);
    if (found == dataset.labels.end())
      item.reject("the data has no class " + quote(item.key) + "; " +
                  suggest(item.key, dataset.labels));
    weights[found - dataset.labels.begin()] = item.as_real({1e-6, 1e6});
  }
  return weights;
}

std::vector<int64_t> weighted_draw(std::span<const int64_t> rows, std::span<const Window> windows,
                                   std::span<const double> weights, Random& random) {
  double total = 0;
  for (const int64_t row : rows) total += weights[windows[row].label];
  // Evenly spaced marks along the weights laid end to end.
  const double spacing = total / static_cast<double>(rows.size());
  const double start = random.uniform();
  std::vector<int64_t> drawn;
  drawn.reserve(rows.size());
  double reached = 0;
  for (const int64_t row : rows) {
    reached += weights[windows[row].label];
    while (drawn.size() < rows.size() &&
           (static_cast<double>(drawn.size()) + start) * spacing < reached)
      drawn.push_back(row);
  }
  drawn.resize(rows.size(), rows.back());
  return drawn;
}

}  // namespace trainhost
