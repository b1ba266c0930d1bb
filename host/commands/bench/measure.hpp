// Times a config's training step and inference, as a run makes them.
//
// Reports and thresholds have format, version, device, hardware and mode. A report's cases each
// have an id such as mlp/train/64, its name, kind and batch, compile_backend and precision, and
// mean_ms, median_ms, min_ms and max_ms or else error. With thresholds, each has limit_ms and the
// report has failures. Thresholds have limits_ms and backends, by id.
#pragma once

#include "base/json.hpp"
#include "commands/bench/bench.hpp"

namespace trainhost {

inline constexpr int kBenchVersion = 1;  // of reports and thresholds

// The report. A case that fails has an `error` in place of its times.
Json run_benchmarks(const Request& request, const BenchOptions& bench);

}  // namespace trainhost
