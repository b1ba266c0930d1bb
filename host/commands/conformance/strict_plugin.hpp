// Stands between the host's own Device and Executable and a plugin that is not trusted.
#pragma once

#include <functional>
#include <optional>

#include "commands/conformance/guarded_arguments.hpp"
#include "device/library.hpp"

namespace trainhost::conformance {

// Is told each function's name before it runs.
using Announce = std::function<void(const char*)>;

// A plugin that passes each call on with GuardedArguments or, without `sizes`,
// as they are. A call that fails throws a Refusal or a Violation. Only the latest one may be used.
Plugin strict_plugin(const Plugin& plugin, std::optional<Sizes> sizes, const Announce& announce);

}  // namespace trainhost::conformance
