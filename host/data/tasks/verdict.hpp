// The one score that a run is known by, and whether it beats a model that has learnt nothing.
#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "config/task.hpp"

namespace trainhost {

// The scores of the baseline to beat: for a forecast, the better of its two.
const Json& baseline_in(const Json& scores);

// "repeating the last value". `scores` are a split's, as summary.json has them.
std::string describe_baseline(const Task& task, const Json& scores);

// A sentence if these scores are no better than their baseline's, and else empty.
std::string verdict_on(const Task& task, const Json& scores);

// Where a summary has the scores of the model that ships: the quantized one if there is one, on
// the test split or else on validation. "/quantization/test", or empty if it has none.
std::string headline_path(const Json& summary);

// `headline` of summary.json; null if nothing was scored.
Json headline_of(const Json& summary);

}  // namespace trainhost
