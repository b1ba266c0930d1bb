// Fixed dilated kernels, each pooled over time: pooled_kernels of docs/ops.md, for one dilation.
#pragma once

#include <cstdint>

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

struct Bank {
  enum class Pooling : uint8_t { share, runs, winner, match };

  static constexpr Index kGroup = 8;  // kernels that compete, and that share their loads

  Pooling pooling = Pooling::share;
  Index kernels = 0;
  Index channels = 0;
  Index taps = 0;
  Index levels = 0;  // thresholds of a kernel
  Index dilation = 0;
  Index outputs = 0;                  // of a kernel, before they are pooled
  const float* weights = nullptr;     // scalars, [kernel][channel][tap]
  const float* thresholds = nullptr;  // scalars, [kernel][level]
};

// `in` starts at its padding. `work` has room for kGroup + 1 rows of outputs, and `out` is
// [statistic][kernel][level].
void pool_bank(const Bank& bank, Rows in, float* work, float* out);

}  // namespace trainhost::cpu::kernels
