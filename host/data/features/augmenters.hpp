// Random changes to a frame, with tsaug's names and defaults as ModelZoo has them.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/random.hpp"
#include "config/setting.hpp"

namespace trainhost {

// [channel][row]
using Frame = std::vector<std::vector<double>>;

// Keeps the frame's shape.
using Augmenter = std::function<void(Frame&, Random&)>;

// One function that applies all of `augmenters`, in their order. Rejects arguments that do not suit
// frames of this size.
Augmenter read_augmenters(const Setting& augmenters, int64_t frame_size);

}  // namespace trainhost
