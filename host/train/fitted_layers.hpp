// The layers whose variables are set from the training data, and do not learn.
#pragma once

#include "train/probe.hpp"

namespace trainhost {

bool has_fitted_layers(const sdk::Program& program);

// In their order, each from what the layers before it make of some training samples.
void fit_layers(const Workbench& bench, Network& network, const Dataset& dataset,
                std::optional<int64_t> threads);

// Those inputs, for one such layer.
std::vector<float> sample_inputs(const Workbench& bench, const Network& network,
                                 const sdk::Node& node, const Dataset& dataset);

}  // namespace trainhost
