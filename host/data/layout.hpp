// Which files a path stands for. docs/data.md has the layouts.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "data/data_file.hpp"

namespace trainhost {

// `path` is a file, a folder, an archive or a URL, which the config's `key` gave. Never empty.
std::vector<DataFile> list_data(const std::filesystem::path& path, const std::string& key,
                                const DataSettings& config, Notes& notes);

}  // namespace trainhost
