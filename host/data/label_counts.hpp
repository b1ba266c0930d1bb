#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/dataset.hpp"

namespace trainhost {

// For each of the dataset's labels, the windows that have it, or where steps have the labels their
// steps. Empty for a task without labels.
std::vector<int64_t> count_labels(const Dataset& dataset, std::span<const Window> windows);

}  // namespace trainhost
