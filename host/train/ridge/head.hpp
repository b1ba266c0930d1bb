// training.optimizer: ridge. A network's last linear layer, fitted in closed form to what the
// layers before it give.
#pragma once

#include "data/folds.hpp"
#include "model/model.hpp"
#include "train/probe.hpp"

namespace trainhost {

struct HeadFit {
  int64_t samples = 0;  // that it was fitted on
  double penalty = 0;
  // The network's outputs for each of the folds' held samples, from a fit without that sample.
  std::vector<float> held_out;
};

// Rejects a network whose outputs are not that layer's, but for a factor and a term that a sample
// alone decides.
HeadFit fit_head(const Workbench& bench, const ModelSettings& config, Network& network,
                 const Dataset& dataset, const Folds& folds);

// The samples that it would be fitted on, and about how long that would take on one core.
int64_t head_samples(const ModelSettings& config, const sdk::Program& program, int64_t available);
double head_seconds(const ModelSettings& config, const sdk::Program& program, int64_t samples,
                    const Folds& folds);

}  // namespace trainhost
