// `trainhost bench`: times some configs, and holds the times to thresholds.
#pragma once

#include "commands/request.hpp"

namespace trainhost {

struct BenchOptions {
  std::vector<std::string> configs;  // empty for the installed workloads
  std::string mode = "smoke";
  int64_t iterations = 20;
  int64_t warmup = 3;
  std::string thresholds;
  std::string write_thresholds;
  std::string summarize;
  double threshold_multiplier = 6;
  double threshold_floor_ms = 0;
  bool fail_on_thresholds = false;
  bool group_by_name = false;
};

// Returns the exit code. The request's own config plays no part.
int run_bench(const Request& request, const BenchOptions& bench);

}  // namespace trainhost
