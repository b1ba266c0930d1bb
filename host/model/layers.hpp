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

// Adds the steps of a layer whose variables are made, for an input that its node does not take.
int32_t add_by_steps(const Layer& layer, sdk::Program& program);

}  // namespace trainhost
