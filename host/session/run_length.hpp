// How much work a run is, in training steps, if nothing stops it early.
#pragma once

#include "config/settings.hpp"
#include "data/dataset.hpp"

namespace trainhost {

// The samples in a usual batch. An automatic size depends on the device, so a large one stands in.
int64_t expected_batch(const Config& config, const Dataset& dataset);

// The epochs of the quantization stage.
int64_t quantization_epochs(const Config& config);

// Both count the batches of `batch_size` that a stage trains on, and a third of those it scores.
double float_stage_steps(const Config& config, const Dataset& dataset, int64_t batch_size);
double quantization_stage_steps(const Config& config, const Dataset& dataset, int64_t batch_size);

}  // namespace trainhost
