#include "fused/tiling.hpp"

#include <algorithm>
#include <limits>

namespace trainhost::cuda::fused {
namespace {

// Rough clock cycles. A multiprocessor issues four warps' instructions at once, and a warp's load
// of quads keeps its shared memory busy for up to four cycles.
double cycles_of(Tiling tiling, int64_t rows, int64_t quads, int64_t taps, int64_t depth) {
  const auto up = [](int64_t count, int64_t by) { return (count + by - 1) / by; };
  const int64_t parts = int64_t{1} << tiling.log_parts;
  const int64_t warps = up(up(rows, tiling.rows) * quads * parts, 1 << kLogWarp);
  const int64_t turns = taps * up(depth, parts);
  const int64_t shuffles = int64_t{4} * tiling.rows * tiling.log_parts;
  const int64_t instructions = (turns * (12 + (19 * tiling.rows))) + (taps * 10 * tiling.rows) +
                               (2 * shuffles) + 60 + (int64_t{25} * tiling.rows);
  const int64_t loads = (turns * 3 * (4 + tiling.rows)) + (2 * shuffles);
  const int64_t latency = (2 * instructions) + (40 * (turns + tiling.log_parts));
  return std::max(static_cast<double>(warps * instructions) / 4,
                  static_cast<double>(warps * loads)) +
         (static_cast<double>(up(warps, kWarps) * latency) / 2);
}

}  // namespace

int log_parts_for(int64_t items, int64_t terms) {
  int log_parts = 0;
  while (log_parts < kLogWarp && (2 * items) << log_parts <= kThreads &&
         int64_t{4} << log_parts <= terms)
    ++log_parts;
  return log_parts;
}

Tiling tiling_for(int64_t rows, int64_t quads, int64_t taps, int64_t depth) {
  Tiling best{};
  double least = std::numeric_limits<double>::infinity();
  for (const int16_t tile_rows : {1, 4}) {
    for (int16_t log_parts = 0; log_parts <= kLogWarp; ++log_parts) {
      const double cycles = cycles_of({tile_rows, log_parts}, rows, quads, taps, depth);
      if (cycles < least) best = {tile_rows, log_parts};
      least = std::min(least, cycles);
    }
  }
  return best;
}

}  // namespace trainhost::cuda::fused
