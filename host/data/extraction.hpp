// The frames that are computed, rather than looked at where they are: features, and augmented
// copies.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <vector>

#include "data/backgrounds.hpp"
#include "data/corpus.hpp"
#include "data/framing.hpp"

namespace trainhost {

// Adds the copies of the training frame runs, puts what is computed in `corpus.values`, and points
// the frame runs at it. Features take the place of all that was there. Returns a frame's shape in a
// channel.
sdk::Shape extract_frames(const DataSettings& config, const Framing& framing,
                          const Backgrounds& backgrounds, Corpus& corpus,
                          std::vector<FrameRun>& frame_runs);

}  // namespace trainhost
