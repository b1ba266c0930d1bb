// Times a config's training step and inference, as a run makes them.
#pragma once

#include "base/json.hpp"
#include "commands/bench/bench.hpp"

namespace trainhost {

inline constexpr int kBenchVersion = 1;  // of reports and thresholds

// The report. A case that fails has an `error` in place of its times.
Json run_benchmarks(const Request& request, const BenchOptions& bench);

}  // namespace trainhost
