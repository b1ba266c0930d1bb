// How much each class's samples count in training. A weight says how often a sample is drawn, so
// any plugin's loss follows it.
#pragma once

#include <span>
#include <vector>

#include "base/random.hpp"
#include "config/settings.hpp"
#include "data/dataset.hpp"

namespace trainhost {

// Whether one class has over 80% of the training samples, and ten times as many as another.
bool has_rare_class(const Dataset& dataset);

// What training.class_weights comes to for each class; empty for none.
std::vector<double> weigh_classes(const TrainingSettings& config, const Dataset& dataset);

// Draws as many of `rows`, which index `windows`: each about as often as its class's weight says,
// and within one of that.
std::vector<int64_t> weighted_draw(std::span<const int64_t> rows, std::span<const Window> windows,
                                   std::span<const double> weights, Random& random);

}  // namespace trainhost
