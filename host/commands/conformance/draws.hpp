// The weights and data of the large cases, which are too many to store. Each number depends on its
// place alone, so that tests/oracle/draws.py computes the same.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <cstdint>
#include <vector>

#include "model/weights.hpp"

namespace trainhost::conformance {

std::vector<float> drawn_inputs(uint32_t seed, int64_t count);
// Whole numbers below `classes` or, if that is 0, numbers between -1 and 1.
std::vector<float> drawn_targets(uint32_t seed, int64_t count, int64_t classes);
Weights drawn_weights(uint32_t seed, const sdk::Program& program);

}  // namespace trainhost::conformance
