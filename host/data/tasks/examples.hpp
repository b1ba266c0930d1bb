// Some predictions beside their targets, for the report and for `predict`.
#pragma once

#include <vector>

#include "data/dataset.hpp"
#include "data/tasks/scores.hpp"

namespace trainhost {

// Normalised, as the model has them.
struct Example {
  struct Answer {
    double centre = 0;
    double low = 0;
    double high = 0;
  };

  Window window;
  std::vector<Answer> answers;
};

// The report's plot, in the targets' units: predicted against true for each of the first targets,
// or a few forecasts.
Json plot_examples(const Dataset& dataset, const std::vector<Example>& examples);

Predictions list_examples(const Dataset& dataset, const std::vector<Example>& examples,
                          bool has_intervals);

}  // namespace trainhost
