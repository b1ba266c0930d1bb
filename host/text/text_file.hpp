// Text files as editors and spreadsheets save them.
#pragma once

#include <filesystem>
#include <string>

namespace trainhost {

// From UTF-8, UTF-16 or Latin-1 with any line ends, to UTF-8 with "\n" and no byte-order mark.
// `name` is for messages. Rejects binary data.
std::string decode_text(std::string bytes, const std::string& name);

std::string read_text_file(const std::filesystem::path& path);

}  // namespace trainhost
