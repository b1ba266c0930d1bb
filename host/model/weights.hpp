#pragma once

#include <vector>

#include "model/model.hpp"

namespace trainhost {

// One array a variable, in the program's order and PyTorch's layouts.
using Weights = std::vector<std::vector<float>>;

// From the program's seed, so every backend starts alike.
Weights initial_weights(const Model& model);

}  // namespace trainhost
