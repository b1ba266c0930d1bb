// The recordings that the Background augmenter mixes into the training copies.
#pragma once

#include <vector>

#include "data/corpus.hpp"
#include "data/dataset.hpp"
#include "data/split.hpp"

namespace trainhost {

struct Backgrounds {
  std::vector<Series> recordings;     // at the rate of the corpus's frames or clips
  std::vector<SourceDigest> sources;  // of each
};

// Empty unless the config has that augmenter. Leaves out the files that validation or the test has
// a part of.
Backgrounds read_backgrounds(const DataSettings& config, const Corpus& corpus,
                             const Pieces& pieces);

}  // namespace trainhost
