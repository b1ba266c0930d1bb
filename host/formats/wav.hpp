// RIFF WAVE files of 8 to 32-bit integers, or 32 or 64-bit floats.
#pragma once

#include <string>
#include <string_view>

#include "formats/series.hpp"

namespace trainhost {

struct Sound {
  Series series;  // integers are scaled to [-1, 1)
  int64_t rate = 0;
};

// `name` is for messages.
Sound parse_wav(std::string_view bytes, const std::string& name);

}  // namespace trainhost
