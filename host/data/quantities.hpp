// Whether the labels within files are classes or quantities. docs/training.md gives the rules.
#pragma once

#include <span>
#include <string>

#include "data/corpus.hpp"

namespace trainhost {

// Throws NotAClass where they are whole numbers that measure something, and rejects those that
// could be either, and texts that seldom repeat. The recordings' labels index `labels`.
void check_labels_are_classes(const DataSettings& config, const Corpus& corpus,
                              std::span<const std::string> labels);

}  // namespace trainhost
