// Times a config's training step and inference, as a run makes them.
#pragma once

#include "cli/arguments.hpp"
#include "run/json.hpp"

namespace trainhost {

inline constexpr int kBenchVersion = 1;  // of reports and thresholds

// The report. A case that fails has an `error` in place of its times.
Json run_benchmarks(const Arguments& arguments);

}  // namespace trainhost
