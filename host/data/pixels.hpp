#pragma once

#include "data/corpus.hpp"
#include "data/split.hpp"

namespace trainhost {

// Adds the augmented copies of the training images, and then scales all the pixels.
void finish_images(const Config& config, Corpus& corpus, std::vector<Piece>& training);

}  // namespace trainhost
