// Small random changes to a training series, so that a network cannot learn a few by heart.
#pragma once

#include <cstdint>
#include <span>

#include "base/random.hpp"

namespace trainhost {

// `sample` is [channel][row]. Every channel moves alike in time. docs/features.md has the sizes
// at a `strength` of 1.
void perturb(std::span<float> sample, int64_t channels, double strength, Random& random);

}  // namespace trainhost
