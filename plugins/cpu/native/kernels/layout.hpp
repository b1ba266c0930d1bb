// The kernels keep the batch in the SIMD lanes. A tensor is [block][channel][position][lane], where
// a block is as many samples as a vector has lanes. Every element is then one whole vector, so no
// channel count, length, stride or padding needs a mask or a shuffle.
//
// All pointers are aligned to a vector, and all steps are in floats, unless stated.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost::cpu::kernels {

using Index = std::ptrdiff_t;

// Channels of vectors: position p of line l of channel c is at
// data + c * stride + l * line + p * lanes(). A series has one line.
struct Rows {
  float* data = nullptr;
  Index stride = 0;
  Index line = 0;
};

// Vectors with any steps between them.
struct Matrix {
  float* data = nullptr;
  Index row = 0;
  Index column = 0;

  Matrix from(Index first_row, Index first_column) const {
    return {data + (first_row * row) + (first_column * column), row, column};
  }
  Matrix transposed() const { return {data, column, row}; }
};

inline constexpr Index kMostLanes = 16;
// Floats in a vector of the instruction set in use.
Index lanes();

// "avx512", "avx2", "sse2", "neon"...: those that are compiled in and that this CPU has, best
// first.
std::vector<std::string> instruction_sets();
std::string instruction_set();
// For the whole process; no executable may be alive. False if it is not in instruction_sets(). An
// empty name allows them all again.
bool use_instruction_set(std::string_view name);

// While one that `narrows` lives, the whole process uses AVX2 in place of AVX-512, if it may.
class NarrowVectors {
 public:
  explicit NarrowVectors(bool narrows);
  NarrowVectors(const NarrowVectors&) = delete;
  NarrowVectors& operator=(const NarrowVectors&) = delete;
  ~NarrowVectors();

 private:
  bool narrows_;
};

}  // namespace trainhost::cpu::kernels
