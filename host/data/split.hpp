// Dividing recordings among training, validation and test. It comes before windowing, so no row is
// in two splits.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "data/corpus.hpp"

namespace trainhost {

using Shares = std::array<double, 3>;

// Rows [first, end) of one recording.
struct Piece {
  size_t recording = 0;
  int64_t first = 0;
  int64_t end = 0;
};
using Pieces = std::array<std::vector<Piece>, 3>;

// Training and validation get floor(share * count) and the test the rest, as in ModelZoo, except
// that a share of 0 gets none and any other gets at least one while there are enough.
std::array<int64_t, 3> split_counts(int64_t count, const Shares& shares);

// Each class's recordings, in their order. Each split keeps that order.
Pieces split_amongst(std::span<const Recording> recordings, const Shares& shares);
// Each recording's rows.
Pieces split_within(std::span<const Recording> recordings, const Shares& shares);

}  // namespace trainhost
