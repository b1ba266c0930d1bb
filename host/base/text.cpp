#include "base/text.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <map>
#include <sstream>

namespace trainhost {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  while (!text.empty()) {
    if (text.front() == ' ' || text.front() == '\t') {
      text.remove_prefix(1);
    } else if (text.back() == ' ' || text.back() == '\t') {
      text.remove_suffix(1);
    } else if (text.starts_with(kNoBreakSpace)) {
      text.remove_prefix(2);
    } else if (text.ends_with(kNoBreakSpace)) {
      text.remove_suffix(2);
    } else {
      break;
    }
  }
  return text;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 60;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

std::string shell_word(std::string text) {
  if (text.starts_with('-')) text.insert(0, "./");
  if (!text.empty() && lowercase(text).find_first_not_of(
                           "abcdefghijklmnopqrstuvwxyz0123456789_./-") == std::string::npos)
    return text;
  replace_all(text, "'", R"('\'')");
  return "'" + text + "'";
}

std::string uppercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return result;
}

std::vector<std::string> words_of(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

std::optional<double> parse_real(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = fast_float::from_chars(end - text.size(), end, value);
  // Out of range gives zero or infinity, as it should.
  if (stop != end || error == std::errc::invalid_argument) return std::nullopt;
  return value;
}

std::optional<double> parse_duration(std::string_view text) {
  static const std::map<std::string, double, std::less<>> units{
      {"us", 1e-6},    {"ms", 1e-3},    {"s", 1},        {"sec", 1},
      {"second", 1},   {"seconds", 1},  {"m", 60},       {"min", 60},
      {"minute", 60},  {"minutes", 60}, {"h", 3600},     {"hour", 3600},
      {"hours", 3600}, {"d", 86'400},   {"day", 86'400}, {"days", 86'400}};
  constexpr double kLongest = 1e9;  // which a clock's nanoseconds can hold
  const auto checked = [](double seconds) {
    return seconds >= 0 && seconds <= kLongest ? std::optional(seconds) : std::nullopt;
  };
  std::string rest = lowercase(trimmed(text));
  if (const std::optional<double> plain = parse_real(rest)) return checked(*plain);
  if (std::ranges::count(rest, ':') == 2) {
    rest[rest.find(':')] = 'h';
    rest[rest.find(':')] = 'm';
    rest += 's';
  }
  double seconds = 0;
  for (size_t at = 0; at < rest.size();) {
    const size_t unit_at = std::min(rest.find_first_not_of("0123456789.", at), rest.size());
    const size_t end = std::min(rest.find_first_of("0123456789.", unit_at), rest.size());
    const std::optional<double> number = parse_real(rest.substr(at, unit_at - at));
    const auto unit = units.find(trimmed(std::string_view(rest).substr(unit_at, end - unit_at)));
    if (!number || unit == units.end()) return std::nullopt;
    seconds += *number * unit->second;
    at = end;
  }
  return rest.empty() ? std::nullopt : checked(seconds);
}

std::string format_duration(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1e3);
  if (seconds < 120) return fmt::format("{:.3g} s", seconds);
  const int64_t whole = std::llround(seconds);
  return whole < 3600 ? fmt::format("{} min {:02} s", whole / 60, whole % 60)
                      : fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string format_bytes(uint64_t bytes) {
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024; ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, kUnits.at(unit));
}

std::string format_count(int64_t count) {
  return fmt::format("{}", fmt::group_digits(count));
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0 && !parse_real(text)) text.insert(0, "'");
  if (text.find_first_of("\",\r\n") == std::string::npos) return text;
  replace_all(text, "\"", "\"\"");
  return "\"" + text + "\"";
}

}  // namespace trainhost
