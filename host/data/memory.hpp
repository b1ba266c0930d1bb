// Data that the calling program holds, read as a file of the same content would be.
#pragma once

#include <trainhost/data.hpp>

#include "data/file_content.hpp"

namespace trainhost {

// How messages and splits.csv name such data.
inline constexpr const char* kMemoryName = "the data";

// The path that a config has for `data`: its own, or else kInMemory.
std::filesystem::path path_of(const Data& data);

// `data` is no path. Rejects shapes that disagree with their values.
FileContent read_memory(const Data& data, std::span<const std::string> missing_values);

}  // namespace trainhost
