// How far a stage of training has come.
#pragma once

#include <cstdint>
#include <functional>

namespace trainhost {

struct Progress {
  double share = 0;   // from 0 to 1
  int64_t epoch = 0;  // from 1
  int64_t epochs = 0;
  double loss = 0;  // the mean of the epoch so far
  double seconds_left = 0;
};

// Returns whether training goes on.
using ProgressCallback = std::function<bool(const Progress&)>;

}  // namespace trainhost
