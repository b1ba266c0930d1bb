// MiniRocket's own kernels, whose taps in each channel that they read are -1, but for three of 2.
// An output is three times the sum of three inputs, less a sum that all the kernels share.
#pragma once

#include <cstdint>

#include "native/kernels/bank.hpp"

namespace trainhost::cpu::kernels {

// One channel of one kernel. The offsets are from an output's first input.
struct Triple {
  int32_t channel = 0;
  int32_t first = 0;
  int32_t second = 0;
  int32_t third = 0;
  int32_t ends_kernel = 0;
};

inline constexpr Index kTripleTile = 32;  // outputs, whose inputs stay in the L1 cache

// Lists them. False unless all the kernels are such. `triples` has room for each
// channel of each kernel.
bool find_triples(const Bank& bank, Rows in, Triple* triples);

// As pool_bank does for shares. `work` has room for kTripleTile vectors of each channel, and one
// more.
void pool_triples(const Bank& bank, const Triple* triples, Rows in, float* work, float* out);

}  // namespace trainhost::cpu::kernels
