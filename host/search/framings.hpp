// What a search makes of data whose config does not say: sound, frames, images, and their sizes.
// Only data that may train is looked at.
#pragma once

#include <vector>

#include "data/corpus.hpp"
#include "search/brief.hpp"

namespace trainhost {

struct ImageSizes {
  std::vector<ConfigValues> keys;  // of each size, the likeliest first; none if the config decides
  double pixels = 0;               // about so many are in all the files
};
// For image files, which may be too large or too unequal to be read as they are.
ImageSizes propose_image_sizes(const Brief& brief);

// The split_factor that sets a test aside, with room for a forecast, and trains on the rest.
std::string propose_shares(const DataSettings& config, const Corpus& corpus);

// The keys of each way to turn the data into samples, the likeliest first. `corpus` is as `config`
// reads it.
std::vector<ConfigValues> propose_framings(const Brief& brief, const DataSettings& config,
                                           const Corpus& corpus);

}  // namespace trainhost
