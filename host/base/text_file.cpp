#include "base/text_file.hpp"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/ucnv.h>
#include <unicode/ucnv_cb.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

icu::LocalUConverterPointer open_converter(const char* encoding) {
  UErrorCode status = U_ZERO_ERROR;
  return icu::LocalUConverterPointer(ucnv_open(encoding, &status));
}

// No byte is lost, so two different names never become one.
void keep_bytes(const void* code_page, UConverterToUnicodeArgs* arguments, const char* bytes,
                int32_t count, UConverterCallbackReason reason, UErrorCode* status) {
  if (reason > UCNV_IRREGULAR) return;
  const icu::UnicodeString text(bytes, count, static_cast<const char*>(code_page));
  *status = U_ZERO_ERROR;
  ucnv_cbToUWriteUChars(arguments, text.getBuffer(), text.length(), 0, status);
}

void convert(std::string_view bytes, const char* encoding, const char* code_page,
             const std::function<void(std::string_view)>& take) {
  if (bytes.empty()) return;
  const icu::LocalUConverterPointer from = open_converter(encoding);
  const icu::LocalUConverterPointer to = open_converter(kUsualEncoding);
  UErrorCode status = U_ZERO_ERROR;
  ucnv_setToUCallBack(from.getAlias(), keep_bytes, code_page, nullptr, nullptr, &status);
  std::array<char, 16384> piece;
  std::array<UChar, 1024> pivot;
  UChar* pivot_start = pivot.data();
  UChar* pivot_end = pivot.data();
  const char* next = bytes.data();
  const char* const last = next + bytes.size();
  do {
    constexpr ptrdiff_t kMostAtOnce = 1 << 30;  // ICU counts in 32 bits
    const char* const stop = next + std::min(last - next, kMostAtOnce);
    char* end = piece.data();
    status = U_ZERO_ERROR;
    ucnv_convertEx(to.getAlias(), from.getAlias(), &end, piece.data() + piece.size(), &next, stop,
                   pivot.data(), &pivot_start, &pivot_end, pivot.data() + pivot.size(), 0,
                   stop == last ? 1 : 0, &status);
    take({piece.data(), end});
  } while (status == U_BUFFER_OVERFLOW_ERROR || (U_SUCCESS(status) != 0 && next != last));
  if (U_FAILURE(status) != 0) throw std::runtime_error(u_errorName(status));
}

}  // namespace

bool is_known_encoding(const std::string& encoding) {
  return !encoding.empty() && open_converter(encoding.c_str()).isValid() != 0;
}

std::string decode_name(std::string_view bytes, const char* code_page) {
  std::string name;
  convert(bytes, kUsualEncoding, code_page, [&](std::string_view piece) { name += piece; });
  return name;
}

std::string canonical_text(std::string_view text) {
  if (std::ranges::all_of(text, [](uint8_t byte) { return byte < 0x80; })) return std::string(text);
  std::string composed;
  icu::StringByteSink<std::string> sink(&composed);
  UErrorCode status = U_ZERO_ERROR;
  icu::Normalizer2::getNFCInstance(status)->normalizeUTF8(0, text, sink, nullptr, status);
  replace_all(composed, "\u00A0", " ");
  return composed;
}

std::string folded_text(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.size() <= 2) return std::string(text);
  std::string folded;
  icu::StringByteSink<std::string> sink(&folded);
  UErrorCode status = U_ZERO_ERROR;
  icu::Normalizer2::getNFKCCasefoldInstance(status)->normalizeUTF8(0, text, sink, nullptr, status);
  return folded;
}

void decode_in_pieces(std::string_view bytes, const std::string& name, const std::string& encoding,
                      const std::function<void(std::string_view)>& take) {
  UErrorCode status = U_ZERO_ERROR;
  const std::string start(bytes.substr(0, 5));
  const char* declared = ucnv_detectUnicodeSignature(
      start.c_str(), static_cast<int32_t>(start.size()), nullptr, &status);
  int64_t line = 1;
  char previous = 0;
  bool has_ended = false;
  std::string kept;
  convert(bytes, declared != nullptr ? declared : encoding.c_str(), "latin1",
          [&](std::string_view piece) {
            while (previous == 0 && piece.starts_with("\uFEFF")) piece.remove_prefix(3);
            kept.clear();
            for (const char c : piece) {
              // DOS ends a file with a mark, and a logger that lost its power leaves zeros.
              if (c == '\0' || c == '\x1A') {
                has_ended = true;
              } else if (has_ended) {
                reject(
                    "{}:{}: this is binary data, not text; save the file as UTF-8 text, or for "
                    "data set dataset.encoding",
                    name, line);
              } else if (std::exchange(previous, c) != '\r' || c != '\n') {
                kept += c == '\r' ? '\n' : c;
                line += kept.back() == '\n' ? 1 : 0;
              }
            }
            take(kept);
          });
}

std::string decode_text(std::string_view bytes, const std::string& name,
                        const std::string& encoding) {
  std::string text;
  text.reserve(bytes.size());
  decode_in_pieces(bytes, name, encoding, [&](std::string_view piece) { text += piece; });
  return text;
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
