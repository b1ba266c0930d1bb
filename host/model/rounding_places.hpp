// Where a float program's values are best rounded.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <vector>

namespace trainhost {

// For each value, whether a quantized layer reads it, or it leads to one by integer arithmetic
// alone. No value from which a gather's positions come is among them.
std::vector<bool> wanted_on_grid(const sdk::Program& program, bool rounds_output);

}  // namespace trainhost
