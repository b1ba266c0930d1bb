// A ridge classifier's scores, as logits.
#pragma once

#include "data/folds.hpp"
#include "train/ridge/ridge.hpp"

namespace trainhost {

// Scales the fit and the held samples' outputs by the factor at which those are best calibrated,
// and adds what the config's class weights ask for.
void make_logits(const LossSettings& config, const Dataset& dataset, const Folds& folds,
                 RidgeFit& fit, std::vector<float>& held_out);

}  // namespace trainhost
