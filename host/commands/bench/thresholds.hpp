// Limits on a report's times.
#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"

namespace trainhost {

// Each case's limit is max(floor, mean * multiplier). The other cases of `earlier` thresholds for
// this device keep theirs, as does one with an error.
Json make_thresholds(const Json& report, double multiplier, double floor_ms, const Json& earlier);

// Gives each case its `limit_ms`, and the report its `failures`: a line for each case that is over
// its limit, has none, ran in another backend or has an error, or one for thresholds of another
// device.
void apply_thresholds(const Json& thresholds, Json& report);

}  // namespace trainhost
