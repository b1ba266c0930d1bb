#pragma once

#include <filesystem>
#include <string>

namespace trainhost {

// The last part of its path, made safe as a file's name.
std::string file_name_of_url(const std::string& url);

// The cache's copy, once the server has confirmed it or sent a new one. If the server cannot be
// reached, an earlier copy serves with a warning. `key` is the config's, for messages.
std::filesystem::path downloaded(const std::string& url, const std::string& key);

}  // namespace trainhost
