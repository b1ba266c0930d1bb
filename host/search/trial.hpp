// One candidate, trained in one fold and scored on what that holds out.
#pragma once

#include "search/candidate.hpp"
#include "search/views.hpp"

namespace trainhost {

struct FoldTrial {
  size_t candidate = 0;
  int64_t fold = kWhole;
};

// The report has its `weights`, its `answers` and its `times`. Under a chip's limits, the answers
// are the quantized model's, and the first fold's report has the `demand` that a compiler finds. If
// that is too much, it has nothing else.
Json run_trial(const Workbench& bench, const Brief& brief, View& view, const Candidate& candidate,
               int64_t fold);

}  // namespace trainhost
