#pragma once

#include <random>
#include <string>

#include "model/network.hpp"

namespace trainhost::testing {

// A classifier that is traced at random from all the primitives, and the composites that only a
// traced model has. Any operand may be broadcast, shared, or used twice.
Network draw_traced_network(std::mt19937& random, int64_t longest);

// A line for each node, with its shapes and its attributes.
std::string list_nodes(const sdk::Program& program);

}  // namespace trainhost::testing
