#pragma once

#include <filesystem>
#include <string>

namespace trainhost {

// The last part of its path, made safe as a file's name.
std::string file_name_of_url(const std::string& url);

// The cache's copy, which is downloaded if there is none.
std::filesystem::path downloaded(const std::string& url);

}  // namespace trainhost
