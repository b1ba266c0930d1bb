#pragma once

#include <cstdint>

namespace trainhost {

// What a new run does about a run that its folder holds already.
enum class IfTaken : uint8_t { refuse, overwrite, resume };

}  // namespace trainhost
