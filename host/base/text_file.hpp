// Text files as editors and spreadsheets save them.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace trainhost {

inline constexpr const char* kUsualEncoding = "utf-8";

// To UTF-8 with "\n" and no byte-order mark, from the encoding that such a mark declares, or else
// from `encoding`. A byte that is not valid there is the Latin-1 character of its number. `name` is
// for messages. Rejects binary data.
std::string decode_text(std::string_view bytes, const std::string& name,
                        const std::string& encoding = kUsualEncoding);
// Decodes the same text, a piece at a time.
void decode_in_pieces(std::string_view bytes, const std::string& name, const std::string& encoding,
                      const std::function<void(std::string_view)>& take);
bool is_known_encoding(const std::string& encoding);

// A file's name as UTF-8. Bytes that are not valid there are characters of `code_page`.
std::string decode_name(std::string_view bytes, const char* code_page = "latin1");

// The one spelling of texts that look the same: accents composed, and plain spaces.
std::string canonical_text(std::string_view text);
// Equal for texts that differ only in case, in the letters' width, or in a full stop at the end.
// Texts of one or two bytes stay as they are, since "a" and "A" may well be two things.
std::string folded_text(std::string_view text);

std::string read_bytes(const std::filesystem::path& path);
std::string read_text_file(const std::filesystem::path& path);

}  // namespace trainhost
