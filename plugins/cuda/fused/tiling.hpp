// How a block's threads share a phase, from its sizes alone.
#pragma once

#include "fused/records.hpp"

namespace trainhost::cuda::fused {

// For `items` sums of `terms` each: as many parts as there are threads and terms for.
int log_parts_for(int64_t items, int64_t terms);

// For a product that gives `rows` rows of `quads`, each from `taps` rows of `depth` quads.
Tiling tiling_for(int64_t rows, int64_t quads, int64_t taps, int64_t depth);

}  // namespace trainhost::cuda::fused
