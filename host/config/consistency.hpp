// What no key can check alone.
#pragma once

#include "config/config.hpp"

namespace trainhost {

// Sets the task, moves transforms that do nothing to `unused`, and rejects keys that contradict
// each other.
void make_consistent(Config& config);

}  // namespace trainhost
