// Which nodes the torch kit runs. It calls no LibTorch, and trainhost::sdk has its code.
#pragma once

#include <trainhost/sdk/program.hpp>

namespace trainhost::kit {

// Throws TH_UNSUPPORTED, with the reason, unless the kit runs this node as it is.
void check_runs(const sdk::Program& program, const sdk::Node& node);
bool runs(const sdk::Program& program, const sdk::Node& node);

}  // namespace trainhost::kit
