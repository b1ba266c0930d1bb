// The first ranges of a quantized network's activations.
#pragma once

#include "model/network.hpp"
#include "train/replica.hpp"

namespace trainhost {

// How fast a range follows the batches, in an epoch of these.
double range_momentum(std::span<const PlannedBatch> batches);

// Gives the activations the ranges that the first batches have. The replica runs the network.
void calibrate_ranges(const TrainingSettings& config, const Dataset& dataset,
                      const Replica& replica, std::span<const PlannedBatch> batches,
                      Network& network);

}  // namespace trainhost
