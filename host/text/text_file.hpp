// Text files as editors and spreadsheets save them.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace trainhost {

// From UTF-8, UTF-16 or Latin-1 with any line ends, to UTF-8 with "\n" and no byte-order mark.
// `name` is for messages. Rejects binary data.
std::string decode_text(std::string bytes, const std::string& name);
// The same text, in pieces of whole lines. Only UTF-8 is decoded in little memory.
void decode_in_pieces(std::string_view bytes, const std::string& name,
                      const std::function<void(std::string_view)>& take);

// An archive's entry, from UTF-8 or else from code page 437, which zip files once had, to UTF-8.
std::string decode_name(std::string_view bytes);

std::string read_bytes(const std::filesystem::path& path);
std::string read_text_file(const std::filesystem::path& path);

}  // namespace trainhost
