#include "base/url.hpp"

#include <algorithm>

#include "base/digest.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

constexpr std::string_view kCachedMark = "#cached-";
constexpr size_t kKeyLength = 32;

std::string without_user(std::string_view url) {
  const size_t host = url.find("://") + 3;
  const size_t at = url.substr(0, url.find_first_of("/?#", host)).rfind('@');
  if (at == std::string_view::npos) return std::string(url);
  return std::string(url.substr(0, host)).append(url.substr(at + 1));
}

}  // namespace

bool is_url(std::string_view text) {
  const std::string start = lowercase(text.substr(0, 8));
  return start.starts_with("http://") || start == "https://";
}

std::string public_url(std::string_view url) {
  const std::string plain = without_user(url);
  return plain.substr(0, plain.find_first_of("?#"));
}

std::string without_secrets(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    size_t length = 1;
    if ((text[0] == 'h' || text[0] == 'H') && is_url(text)) {
      // A path may hold spaces, so the address ends after its query, if one follows.
      const std::string_view line = text.substr(0, text.find_first_of("\"\n"));
      const size_t next = line.find("://", line.find("://") + 3);
      const size_t query = line.substr(0, next).find('?');
      length = std::min(line.find(' ', query == std::string_view::npos ? 0 : query), line.size());
      safe += public_url(text.substr(0, length));
    } else {
      safe += text[0];
    }
    text.remove_prefix(length);
  }
  return safe;
}

bool lacks_secret(std::string_view url) {
  const size_t mark = url.rfind(kCachedMark);
  return mark != std::string_view::npos && url.size() == mark + kCachedMark.size() + kKeyLength &&
         url.find_first_not_of("0123456789abcdef", url.size() - kKeyLength) ==
             std::string_view::npos;
}

std::string download_key(std::string_view url) {
  if (lacks_secret(url)) return std::string(url.substr(url.size() - kKeyLength));
  return Digest().add(without_user(url)).hex();
}

std::string storable_url(std::string_view url) {
  std::string plain = public_url(url);
  return plain == url ? plain : plain.append(kCachedMark).append(download_key(url));
}

}  // namespace trainhost
