#include "data/label_counts.hpp"

#include <algorithm>

namespace trainhost {

std::vector<int64_t> count_labels(const Dataset& dataset, std::span<const Window> windows) {
  std::vector<int64_t> counts(dataset.labels.size());
  if (counts.empty()) return counts;
  size_t next = 0;  // the first step after those of the windows so far
  for (const Window& window : windows) {
    if (dataset.task.labels_steps()) {
      next = std::max(next, window.target_offset);
      for (; next < window.target_offset + dataset.target_size(); ++next) {
        if (dataset.targets[next] >= 0) ++counts[static_cast<size_t>(dataset.targets[next])];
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
