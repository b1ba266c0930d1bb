// Limits on a report's times.
#pragma once

#include <string>
#include <vector>

#include "run/json.hpp"

namespace trainhost {

// Each case's limit is max(floor, mean * multiplier). One with an error gets none.
Json make_thresholds(const Json& report, double multiplier, double floor_ms);

// Gives each case its `limit_ms`, and the report its `failures`: a line for each case that is over
// its limit, has none or has an error, or one for thresholds of another device.
void apply_thresholds(const Json& thresholds, Json& report);

}  // namespace trainhost
