// Where samples come from, for messages, predictions and the record of a run's splits.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/corpus.hpp"
#include "data/split.hpp"

namespace trainhost {

// Where a validation or test sample came from.
struct Origin {
  size_t offset = 0;  // its window's
  int64_t row = 0;    // its first, or its place in a file of samples; from 0
  int64_t fact = -1;  // of its last row, or -1
  uint32_t source = 0;
  uint32_t key = 0;  // among the texts
  uint32_t series = 0;
  uint32_t rows_before = 0;  // in its unbroken stretch, up to its end
  uint32_t facts_after = 0;  // of the rows that follow it there
  bool is_last = false;      // it ends where its series does
  bool is_sample = false;    // `row` is its place in a file of samples
};

// A table's row, a whole sample, or a stretch of rows, and its split.
struct Placement {
  RowFact first;
  RowFact last;
  uint32_t source = 0;
  uint32_t key = 0;
  uint32_t group = 0;
  uint32_t split = 0;
};

// ranks/shared_data.cpp lists these fields too.
struct Provenance {
  Store<Origin> origins;  // by their offsets
  Store<Placement> placements;
  std::vector<std::string> texts;  // these three are the corpus's
  Store<RowFact> facts;
  Store<double> truths;

  // Null for a training sample.
  const Origin* find(size_t offset) const;
};

// The origin of the sample with these rows of a recording, after any Downsample.
Origin origin_of(const FeatureSettings& config, const Corpus& corpus, const Recording& recording,
                 size_t offset, int64_t first, int64_t rows);

Store<Placement> place_pieces(const FeatureSettings& config, const Corpus& corpus,
                              const Pieces& pieces);

// For MASE, as [series][target]: how far each value is from that of a season before, on average,
// in the series' training rows, or without any in all of its rows. `targets` are the corpus's.
std::vector<double> naive_errors(const Corpus& corpus, const Pieces& pieces,
                                 std::span<const float> targets, int64_t season);

}  // namespace trainhost
