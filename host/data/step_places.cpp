#include "data/step_places.hpp"

#include <algorithm>
#include <cmath>

namespace trainhost {

std::vector<StepPlace> step_places(const FeatureSettings& config, const Dataset& dataset,
                                   const Window& window) {
  const Provenance& provenance = dataset.provenance;
  const Origin& origin = *provenance.find(window.offset);
  const int64_t steps = dataset.sample_shape.back();
  const double ratio = config.downsample_ratio();
  const auto recorded = [&](int64_t step) {
    return std::llround(static_cast<double>(origin.rows_before - steps + step) * ratio);
  };
  // The rows may have been sorted by their time, or some left out, so their facts name them.
  int64_t first_fact = origin.is_sample ? -1 : origin.fact;
  while (first_fact > 0 && provenance.facts[first_fact].row != origin.row) --first_fact;
  std::vector<StepPlace> places;
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t ahead = recorded(step) - recorded(0);
    if (first_fact < 0) {
      places.push_back({origin.row + (origin.is_sample ? 0 : ahead), recorded(step)});
    } else {
      const int64_t fact = std::min(first_fact + ahead, origin.fact);
      places.push_back({provenance.facts[fact].row, recorded(step), fact});
    }
  }
  return places;
}

}  // namespace trainhost
