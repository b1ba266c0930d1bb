#pragma once

#include <cstddef>
#include <vector>

#include "base/random.hpp"

namespace trainhost {

// Gaussian noise of any level, whose power goes with the frequency to the power of `slope`: 0 is
// white, -1 pink and -2 brown. It is flat below a 400th of the rate, or else a long brown noise
// would have nearly all its power in a slow drift.
std::vector<double> colored_noise(size_t length, double slope, Random& random);

}  // namespace trainhost
