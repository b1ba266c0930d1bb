// Training a model on another's answers, for samples that the data has and for blends of them.
#pragma once

#include "model/model.hpp"
#include "train/probe.hpp"

namespace trainhost {

// Takes training.distillation_steps of the config's recipe, on the squared error of the outputs.
// The teacher gives logits or values, as one member does.
Weights distil(const Workbench& bench, const Config& config, const Dataset& dataset,
               const Model& student, const Weights& start, const Network& teacher);

}  // namespace trainhost
