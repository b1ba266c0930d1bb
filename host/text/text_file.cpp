#include "text/text_file.hpp"

#include <algorithm>
#include <array>
#include <boost/nowide/utf/convert.hpp>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "failure.hpp"

namespace trainhost {
namespace {

namespace utf = boost::nowide::utf;

std::string from_utf16(std::string_view bytes, bool big_endian) {
  std::u16string units(bytes.size() / 2, 0);
  for (size_t i = 0; i < units.size(); ++i) {
    const auto low = static_cast<uint8_t>(bytes[(2 * i) + (big_endian ? 1 : 0)]);
    const auto high = static_cast<uint8_t>(bytes[(2 * i) + (big_endian ? 0 : 1)]);
    units[i] = static_cast<char16_t>((high << 8U) | low);
  }
  return utf::convert_string<char>(units.data(), units.data() + units.size());
}

std::string from_latin1(std::string_view bytes) {
  std::u16string units(bytes.size(), 0);
  std::ranges::transform(bytes, units.begin(), [](char c) { return static_cast<uint8_t>(c); });
  return utf::convert_string<char>(units.data(), units.data() + units.size());
}

bool is_utf8(std::string_view bytes) {
  uint8_t bits = 0;  // a loop that vectorises, for the usual file of ASCII alone
  for (const char c : bytes) bits |= static_cast<uint8_t>(c);
  if (bits < 0x80) return true;
  for (const auto* at = bytes.begin(); at != bytes.end();) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(at, bytes.end()))) return false;
  }
  return true;
}

// UTF-8's byte order marks, and DOS's end of file.
std::string_view without_marks(std::string_view text) {
  while (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.ends_with('\x1A')) text.remove_suffix(1);
  return text;
}

void unify_line_ends(std::string& text) {
  if (text.find('\r') == std::string::npos) return;
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && i + 1 < text.size() && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
}

}  // namespace

std::string decode_name(std::string_view bytes) {
  if (is_utf8(bytes)) return std::string(bytes);
  constexpr std::u16string_view kUpperHalf =
      u"ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐"
      u"└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u00A0";
  std::u16string units;
  for (const uint8_t byte : bytes) units += byte < 0x80 ? byte : kUpperHalf[byte - 0x80];
  return utf::convert_string<char>(units.data(), units.data() + units.size());
}

std::string decode_text(std::string bytes, const std::string& name) {
  // Without a mark, UTF-16 shows in the zero half of its first, ASCII, characters.
  const auto zeros_at = [&](size_t first) {
    return bytes.size() >= 4 && bytes[first] == 0 && bytes[first + 2] == 0 && bytes[1 - first] != 0;
  };
  const bool big_endian = bytes.starts_with("\xFE\xFF") || zeros_at(0);
  if (big_endian || bytes.starts_with("\xFF\xFE") || zeros_at(1)) {
    bytes = from_utf16(bytes, big_endian);
  } else if (!is_utf8(bytes)) {
    bytes = from_latin1(bytes.starts_with("\xEF\xBB\xBF") ? bytes.substr(3) : bytes);
  }
  const std::string_view text = without_marks(bytes);
  bytes.erase(0, text.data() - bytes.data()).resize(text.size());
  unify_line_ends(bytes);
  if (const size_t zero = bytes.find('\0'); zero != std::string::npos) {
    reject("{}:{}: this is binary data, not text; save the file as UTF-8 text", name,
           std::ranges::count(std::string_view(bytes).substr(0, zero), '\n') + 1);
  }
  return bytes;
}

void decode_in_pieces(std::string_view bytes, const std::string& name,
                      const std::function<void(std::string_view)>& take) {
  if (bytes.find('\0') != std::string_view::npos || !is_utf8(bytes)) {
    take(decode_text(std::string(bytes), name));
    return;
  }
  constexpr size_t kPiece = 16384;
  bytes = without_marks(bytes);
  while (!bytes.empty()) {
    std::string piece(bytes.substr(0, std::min(bytes.find('\n', kPiece), bytes.size() - 1) + 1));
    bytes.remove_prefix(piece.size());
    unify_line_ends(piece);
    take(piece);
  }
}

std::string read_bytes(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::error_code unknown;  // as for a pipe
  if (const uintmax_t size = std::filesystem::file_size(path, unknown); !unknown)
    bytes.reserve(size);
  std::array<char, 65536> chunk;
  while (file.read(chunk.data(), chunk.size()) || file.gcount() > 0) {
    bytes.append(chunk.data(), file.gcount());
  }
  if (!file.eof()) reject("{}: cannot be read: {}", path.string(), std::strerror(errno));
  return bytes;
}

std::string read_text_file(const std::filesystem::path& path) {
  return decode_text(read_bytes(path), path.string());
}

}  // namespace trainhost
