// The NPU's one way from a sum to a level: floor((x + offset) * scale * 2^-shift).
#pragma once

#include <span>
#include <vector>

namespace trainhost {

// Each has a number for each channel.
struct NpuRescaling {
  std::vector<double> offsets;
  std::vector<double> scales;  // whole numbers
  std::vector<double> powers;  // 2^-shift, for shifts from 0 to 31
};

// The nearest to rounding factor * x + addend, with halves going up. For a whole x the offsets are
// whole, and the scales have 8 bits, or are 1 if all factors are powers of two below 2. Any other x
// is scaled by the CPU, with 12 bits, or with 8 if all factors are powers of two.
NpuRescaling fit_npu_rescaling(std::span<const double> factors, std::span<const double> addends,
                               bool is_whole);

}  // namespace trainhost
