// A series at another rate.
#pragma once

#include <string>

#include "formats/series.hpp"

namespace trainhost {

inline constexpr double kSincCrossings = 16;  // on each side
inline constexpr double kSincCutoff = 0.9;    // of the lower rate's half

// A row for each `ratio` rows, by a windowed sinc whose cutoff is below half of both rates. Row
// targets are filtered too, and a label is that of the row that it falls in. `name` is for
// messages. export/c/resampling.c has the same filter.
void resample(Series& series, double ratio, const std::string& name);

// The first of every `step` rows, as ModelZoo's Downsample takes them.
void keep_every(Series& series, int64_t step);

}  // namespace trainhost
