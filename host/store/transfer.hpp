// The weights that a run starts from.
#pragma once

#include <filesystem>

#include "config/settings.hpp"
#include "data/dataset.hpp"
#include "model/weights.hpp"

namespace trainhost {

// `weights`, replaced by those of training.init_from. Rejects a tensor that is missing, left over
// or of another shape, unless the config excuses it.
Weights starting_weights(const TrainingSettings& config, const Model& model, const Dataset& dataset,
                         Weights weights);

}  // namespace trainhost
