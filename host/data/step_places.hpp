// Where the steps of a held-out window are in the data, for a task that labels each.
#pragma once

#include <cstdint>
#include <vector>

#include "data/dataset.hpp"

namespace trainhost {

struct StepPlace {
  int64_t row = 0;    // in its file; in a file of samples, the sample's place
  int64_t step = 0;   // within that sample, before any Downsample
  int64_t fact = -1;  // among the provenance's, or -1
};

// One for each of the window's steps, with those that it shares with the window before.
std::vector<StepPlace> step_places(const FeatureSettings& config, const Dataset& dataset,
                                   const Window& window);

}  // namespace trainhost
