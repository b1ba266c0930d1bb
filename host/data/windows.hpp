#pragma once

#include <span>

#include "data/dataset.hpp"
#include "data/framing.hpp"

namespace trainhost {

// Fills the dataset's splits and targets with the strips' samples. Only the test keeps anomalies.
void index_windows(const Config& config, const Corpus& corpus, const Framing& framing,
                   std::span<const Strip> strips, Dataset& dataset);

// The same for samples of a fixed shape, which need no strips: each piece is one.
void index_samples(const Config& config, const Corpus& corpus, const Pieces& pieces,
                   Dataset& dataset);

}  // namespace trainhost
