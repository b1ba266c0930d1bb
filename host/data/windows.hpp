#pragma once

#include <span>

#include "data/dataset.hpp"
#include "data/framing.hpp"

namespace trainhost {

// Fills the dataset's splits and targets with the frame runs' samples. Only the test keeps
// anomalies.
void index_windows(const DataSettings& config, const Corpus& corpus, const Framing& framing,
                   std::span<const FrameRun> frame_runs, Dataset& dataset);

// Indexes samples of a fixed shape, which need no frame runs: each piece is one.
void index_samples(const DataSettings& config, const Corpus& corpus, const Pieces& pieces,
                   Dataset& dataset);

}  // namespace trainhost
