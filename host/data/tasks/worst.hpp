// The samples that a model gets most wrong, by their files and rows.
#pragma once

#include <functional>
#include <vector>

#include "base/json.hpp"
#include "data/dataset.hpp"

namespace trainhost {

class WorstSamples {
 public:
  // `describe` is called only for a sample that is among the worst so far.
  void add(const Window& window, double badness, const std::function<Json()>& describe);
  // The worst first.
  Json json(const Dataset& dataset) const;

 private:
  struct Entry {
    double badness = 0;
    size_t offset = 0;
    Json facts;
  };

  std::vector<Entry> entries_;
};

}  // namespace trainhost
