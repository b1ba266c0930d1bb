// What a search makes of data whose config does not say: sound, frames, and their sizes. Only data
// that may train is looked at.
#pragma once

#include <vector>

#include "data/corpus.hpp"
#include "search/brief.hpp"

namespace trainhost {

// The keys of each way to turn the data into samples, the likeliest first. `corpus` is as `config`
// reads it.
std::vector<ConfigValues> propose_framings(const Brief& brief, const DataSettings& config,
                                           const Corpus& corpus);

}  // namespace trainhost
