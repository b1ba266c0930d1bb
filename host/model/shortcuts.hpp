// Primitives that need no node, or that merge with the node before them.
#pragma once

#include <optional>
#include <span>

#include "model/traced.hpp"

namespace trainhost {

class Tracer;

// The result of a primitive that has this output shape, if there is a cheaper way to it. A node
// that is left without a use stays until the program is pruned.
std::optional<Traced> take_shortcut(Tracer& tracer, const sdk::Node& node,
                                    std::span<const Traced> operands, const sdk::Shape& shape);

}  // namespace trainhost
