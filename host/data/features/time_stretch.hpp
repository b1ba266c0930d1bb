// A frame that is played `rate` times as fast. It keeps its length, and the row at `anchor` its
// place. Past its ends, its first and last values go on.
#pragma once

#include <cstdint>

#include "data/features/augmenters.hpp"

namespace trainhost {

// As on a tape, so its frequencies change with its speed. Those that would alias are filtered out.
Frame change_speed(const Frame& frame, double rate, double anchor);

// Keeps its frequencies, by WSOLA (Verhelst and Roelands, 1993): grains of 2 * `hop` rows overlap,
// and each is taken from where it best continues the one before.
Frame change_tempo(const Frame& frame, double rate, double anchor, int64_t hop);

}  // namespace trainhost
