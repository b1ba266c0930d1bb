// Sound files: WAV of any kind, FLAC, Ogg, MP3, AIFF and the others that libsndfile reads.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "formats/series.hpp"

namespace trainhost {

struct Sound {
  Series series;  // integers are scaled to [-1, 1)
  double rate = 0;
};

// Reads a sound at `rate`, or else at its own. `name` is for messages.
Sound read_sound(const std::filesystem::path& file, const std::string& name,
                 std::optional<double> rate);
int64_t rate_of_sound(const std::filesystem::path& file, const std::string& name);

}  // namespace trainhost
