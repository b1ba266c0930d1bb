// The numbers of a sample that a model uses as positions, as an embedding does.
#pragma once

#include <trainhost/sdk/program.hpp>

#include "data/dataset.hpp"

namespace trainhost {

// Rejects a sample with one that is out of range or no whole number, which a plugin would clamp.
// Returns whether there are any.
bool check_positions(const sdk::Program& program, const Dataset& dataset);

}  // namespace trainhost
