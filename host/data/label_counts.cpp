#include "data/label_counts.hpp"

namespace trainhost {

std::vector<int64_t> count_labels(const Dataset& dataset, std::span<const Window> windows) {
  std::vector<int64_t> counts(dataset.labels.size());
  if (counts.empty()) return counts;
  for (const Window& window : windows) {
    if (dataset.task.labels_steps()) {
      for (const float label : dataset.targets_of(window).subspan(window.label)) {
        if (label >= 0) ++counts[static_cast<size_t>(label)];
      }
    } else if (dataset.task.is_multilabel()) {
      for (size_t label = 0; label < counts.size(); ++label)
        counts[label] += dataset.targets_of(window)[label] > 0 ? 1 : 0;
    } else {
      ++counts[window.label];
    }
  }
  return counts;
}

}  // namespace trainhost
