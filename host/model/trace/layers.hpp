// The YAML layers that are primitives, or composites of configs/ops.
#pragma once

#include <string>
#include <vector>

#include "model/model.hpp"

namespace trainhost {

// Those beyond layer_ops and the branching layers of ABI 1.0.
std::vector<std::string> traced_layer_names();
// Whether it takes an input from each of its `branches`.
bool takes_branches(const std::string& op);

// Reads the layer's arguments, and adds its variables and nodes. Returns the value that they give.
int32_t add_traced_layer(Layer& layer, const std::vector<int32_t>& inputs, Model& model);

}  // namespace trainhost
