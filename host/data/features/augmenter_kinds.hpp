// The tables of augmenters, by their names.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "data/features/augmenter_arguments.hpp"

namespace trainhost {

// All of a change's draws follow from `stream`.
using CopyChange = std::function<void(AugmentedCopy&, uint64_t stream)>;

struct AugmenterKind {
  CopyChange (*read)(const AugmenterArguments&);
  std::vector<std::string> arguments;  // besides prob, repeats and seed
  // Where frames are joined, one draw holds for the frames of this many samples. With 0, each frame
  // has its own.
  int64_t held_samples = 0;
  double prob = 1;  // by default
};

using AugmenterKinds = std::map<std::string, AugmenterKind>;

// With tsaug's names and defaults, as ModelZoo has them.
AugmenterKinds tsaug_augmenters();
// What a signal meets in the field: noise, and another level, place, speed or mounting.
AugmenterKinds field_augmenters();

// Each channel's variance. A clip's is that of its sound, without the silence that pads it.
std::vector<double> signal_powers(const Frame& frame, bool is_clip);

}  // namespace trainhost
