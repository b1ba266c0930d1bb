// This program's version, and the folders that are found relative to it.
#pragma once

#include <filesystem>
#include <string_view>

namespace trainhost {

std::string_view host_version();
std::filesystem::path program_path();
// A file or folder of lib/trainhost, and of share/trainhost.
std::filesystem::path installed_library(std::string_view name);
std::filesystem::path installed_data(std::string_view name);

}  // namespace trainhost
