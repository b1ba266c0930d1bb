// What a plugin without the ops extension is spared.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <string>

#include "device/library.hpp"

namespace trainhost {

// Every layer of ABI 1.0 has an input, so such a plugin may read one before it looks at the op.
// Returns why it cannot be given the program, or nothing if it can.
std::string unfit_without_extension(const Plugin& plugin, const sdk::Program& program);

}  // namespace trainhost
