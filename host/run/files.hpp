// Writes that fail loudly.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace trainhost {

// Afterwards, and after a crash or a full disk, the file is whole: either the old one or the new.
void replace_file(const std::filesystem::path& path, std::span<const std::string_view> parts);
void replace_file(const std::filesystem::path& path, std::string_view content);

void append_to_file(const std::filesystem::path& path, std::string_view content);

}  // namespace trainhost
