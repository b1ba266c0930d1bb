#pragma once

#include "data/corpus.hpp"
#include "data/dataset.hpp"
#include "data/split.hpp"

namespace trainhost {

// Adds the augmented copies of the training images, and then scales all the pixels: in the corpus,
// for a normalisation to be fitted on, and in the result.
Pixels finish_images(const DataSettings& config, Corpus& corpus, std::vector<Piece>& training);

// Fills `image` with the one at `offset`.
void expand_image(const Pixels& pixels, size_t offset, std::span<float> image);

}  // namespace trainhost
