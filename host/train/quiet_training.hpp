// Training that leaves no record: of an ensemble's member, or of a search's candidate.
#pragma once

#include "model/model.hpp"
#include "train/probe.hpp"

namespace trainhost {

// The config's recipe is chosen. Returns the weights that a run would deliver.
Weights train_quietly(const Workbench& bench, const Config& config, const Dataset& dataset,
                      const Model& model, const Weights& start);

// The network with the config's widths, and with the ranges that the training data gives its
// activations.
Network quantize_quietly(const Workbench& bench, const Config& config, const Dataset& dataset,
                         const Network& network);

}  // namespace trainhost
