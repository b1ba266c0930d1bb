// Whether the nodes of a program that was read from a file agree with one another.
#pragma once

#include <trainhost/sdk/program.hpp>

namespace trainhost {

// Throws TraceError, which names the node, unless each has the operands and the attributes that its
// op needs, and the shape that follows from them. The program's indices are known to be sound.
void check_nodes(const sdk::Program& program);

}  // namespace trainhost
