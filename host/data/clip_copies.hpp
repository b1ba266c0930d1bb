// The augmented copies of sound clips.
#pragma once

#include <vector>

#include "data/backgrounds.hpp"
#include "data/corpus.hpp"
#include "data/split.hpp"

namespace trainhost {

// Adds the copies of the training clips to the corpus, and to the end of `training`. The corpus has
// only their features, so each file is read once more, and no sound is held for long.
void add_clip_copies(const DataSettings& config, const Backgrounds& backgrounds, Corpus& corpus,
                     std::vector<Piece>& training);

}  // namespace trainhost
