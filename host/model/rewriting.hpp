// Programs that compute the same with other ops. Their variables stay as they are.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <functional>
#include <optional>
#include <vector>

#include "model/tracer.hpp"

namespace trainhost {

struct Rewritten {
  sdk::Program program;
  std::vector<size_t> origins;  // for each node, the old one that it is, or is a part of
};

Rewritten unchanged(const sdk::Program& program);

// What takes the place of the old program's node, given its inputs in the new one. Empty to keep
// it.
using Rewrite = std::function<std::optional<Traced>(Tracer& tracer, size_t node,
                                                    const std::vector<Traced>& inputs)>;

// The result is pruned.
Rewritten rewrite(const sdk::Program& program, const Rewrite& replace);

// Drops the nodes that no output needs, and their values. Returns the old places of the others.
std::vector<size_t> prune(sdk::Program& program);

// Says of each of a program's nodes whether it may stay.
using Support = std::function<std::vector<bool>(const sdk::Program& program)>;

// Decomposes the composites that may not stay, and then those among their parts. Dropouts keep
// their masks. A node with an op or an attribute that no composite has stays, for a plugin to
// decline. Empty if all stay.
std::optional<Rewritten> lowered(const sdk::Program& program, const Support& supports);
// The same, for a rule that looks at one node at a time.
Rewritten lowered_unless(const sdk::Program& program,
                         const std::function<bool(const sdk::Node& node)>& stays);

// The opposite, for a program that was traced: ABI 1.0's layers take the place of the primitives
// that they equal, so that more plugins run it, and fused and quantized as a zoo model is.
sdk::Program raised(const sdk::Program& program);

}  // namespace trainhost
