#pragma once

namespace trainhost {

// The version of all that a run's folder holds, and of the JSON that commands print. Adding a field
// does not change it: see docs/runs.md.
inline constexpr int kFormatVersion = 2;

}  // namespace trainhost
