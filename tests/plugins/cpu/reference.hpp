// A step in float64, which tells how much of a float32 result is rounding.
#pragma once

#include "model/weights.hpp"
#include "plugins/cpu/runner.hpp"

namespace trainhost::testing {

// Unlike a new model's, no scale is 1 and no shift 0.
Weights draw_weights(const Model& model, std::mt19937& random);

// The variables after the step, their gradients, and "loss".
Tensors step_in_float64(const sdk::Program& program, const Weights& weights, const Samples& samples,
                        const sdk::Step& step);

// A ReLU's input at zero, a tie in a max pool or the like turns rounding into a jump of the
// gradient. Returns the least distance from such a kink, as a multiple of that value's float32
// error.
double distance_from_kinks(const sdk::Program& program, const Weights& weights,
                           const Samples& samples, const sdk::Step& step);

}  // namespace trainhost::testing
