#include "outputs/export/c_prefix.hpp"

#include <algorithm>
#include <set>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

constexpr std::string_view kUsualPrefix = "model";
constexpr size_t kLongestPrefix = 40;

bool is_in_c_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

std::string prefixed_name(std::string_view name, std::string_view after,
                          const std::string& prefix) {
  static const std::set<std::string_view> switches{"MODEL_DOUBLE", "MODEL_FLOAT", "MODEL_SILENT",
                                                   "MODEL_NO_MAIN"};
  const bool is_file = (after.starts_with(".c") || after.starts_with(".h")) &&
                       (after.size() == 2 || !is_in_c_name(after[2]));
  if (is_file && name == kUsualPrefix) return prefix;
  if (is_file && (name == "features" || name == "stream" || name == "self_test"))
    return prefixed_file(std::string(name), prefix);
  if (name == "TRAINHOST_MODEL_H") return "TRAINHOST_" + uppercase(prefix) + "_H";
  const std::string rest(name.substr(std::min(name.size(), kUsualPrefix.size())));
  if (name.starts_with("model_")) return prefix + rest;
  if (name.starts_with("MODEL_") && !switches.contains(name)) return uppercase(prefix) + rest;
  return std::string(name);
}

}  // namespace

void check_prefix(const std::string& prefix) {
  // The library's names start with th_, and a header of one of these names would hide C's own.
  static const std::set<std::string> taken{
      "th",     "arm_mve", "assert", "ctype",   "errno",  "features", "float",  "inttypes",
      "limits", "locale",  "math",   "signal",  "stdarg", "stdbool",  "stddef", "stdint",
      "stdio",  "stdlib",  "string", "strings", "time",   "arduino"};
  if (prefix.empty() || prefix.size() > kLongestPrefix ||
      !std::ranges::all_of(prefix, is_in_c_name) ||
      std::isalpha(static_cast<unsigned char>(prefix[0])) == 0) {
    reject("--prefix {}: write up to {} letters, digits and underscores, with a letter first",
           quote(prefix), kLongestPrefix);
  }
  if (taken.contains(lowercase(prefix)) || lowercase(prefix).starts_with("th_"))
    reject("--prefix {}: the C needs this name for something else; choose another", quote(prefix));
}

// c_string leaves no quote within a string.
std::string with_prefix(std::string_view text, const std::string& prefix) {
  if (prefix == kUsualPrefix) return std::string(text);
  std::string result;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size();) {
    if (is_in_string || !is_in_c_name(text[at])) {
      if (text[at] == '\n') is_in_string = false;
      if (text[at] == '"') is_in_string = !is_in_string && !result.ends_with("#include ");
      result += text[at++];
      continue;
    }
    const size_t start = at;
    while (at < text.size() && is_in_c_name(text[at])) ++at;
    result += prefixed_name(text.substr(start, at - start), text.substr(at, 3), prefix);
  }
  return result;
}

std::string prefixed_file(const std::string& name, const std::string& prefix) {
  if (name.starts_with("model.")) return prefix + name.substr(kUsualPrefix.size());
  return prefix == kUsualPrefix ? name : prefix + "_" + name;
}

}  // namespace trainhost
