// Dividing recordings among training, validation and test. It comes before windowing, so no row is
// in two splits.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "data/corpus.hpp"

namespace trainhost {

inline constexpr std::array kSplitNames{"training", "validation", "test"};

using Shares = std::array<double, 3>;

// Rows [first, end) of one recording.
struct Piece {
  size_t recording = 0;
  int64_t first = 0;
  int64_t end = 0;
};
// Each split's pieces, in the corpus's order.
using Pieces = std::array<std::vector<Piece>, 3>;

// Training and validation get floor(share * count) and the test the rest, as in ModelZoo, except
// that a share of 0 gets none and any other gets at least one while there are enough.
std::array<int64_t, 3> split_counts(int64_t count, const Shares& shares);

struct Division {
  Pieces pieces;
  std::optional<size_t> starved;  // a split that has a share, and yet is empty
  std::string way{};              // by "time", "group" or "file", or "stratified"
  // With wants_folds, by recording: a number for what goes whole to one split.
  std::vector<uint32_t> units{};
};

// No group or stretch of time is in two splits. A validation or test split that the data comes with
// takes nothing from the rest. Copies of training data are dropped from the splits that it makes,
// and warned of in the others.
Division split_corpus(const DataSettings& config, const Corpus& corpus);

// Of data that is split by time: the earliest `part` of the training split.
std::vector<Piece> earliest_training(const DataSettings& config, const Corpus& corpus, double part);

}  // namespace trainhost
