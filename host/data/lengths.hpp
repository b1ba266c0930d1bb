#pragma once

#include <cstdint>
#include <optional>

#include "data/corpus.hpp"
#include "data/split.hpp"

namespace trainhost {

// Gives whole series one length, as dataset.unequal_lengths says, and returns it. `trained_length`
// is that of a model that is trained already.
int64_t equalize_lengths(const DataSettings& config, std::optional<int64_t> trained_length,
                         Corpus& corpus, Pieces& pieces);

}  // namespace trainhost
