#include "config/setting.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/failure.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"

namespace trainhost {
namespace {

// YAML 1.1 allows 1_000.
std::optional<double> number_of(const Setting& setting) {
  if (setting.kind != Setting::Kind::scalar) return std::nullopt;
  std::string digits(trimmed(setting.text));
  std::erase(digits, '_');
  return parse_real(digits);
}

}  // namespace

bool Bounds::contains(double value) const {
  return std::isfinite(value) && (low_excluded ? value > low : value >= low) &&
         (high_excluded ? value < high : value <= high);
}

std::string Bounds::describe() const {
  return fmt::format("{} {:g} and {} {:g}", low_excluded ? "more than" : "at least", low,
                     high_excluded ? "less than" : "at most", high);
}

void Setting::reject(const std::string& problem) const {
  trainhost::reject("{}: {}{}{}", where, path, path.empty() ? "" : ": ", problem);
}

void Setting::reject_as_not(const std::string& expected) const {
  const std::map<Kind, std::string> found{{Kind::null, "nothing"},
                                          {Kind::scalar, quote(text)},
                                          {Kind::list, "a list"},
                                          {Kind::map, "keys and values"}};
  reject(fmt::format("expected {}, but found {}", expected, found.at(kind)));
}

const std::string& Setting::as_text() const {
  if (kind != Kind::scalar) reject_as_not("text");
  return text;
}

bool Setting::as_switch() const {
  if (is("true") || is("yes") || is("on") || is("1")) return true;
  if (is("false") || is("no") || is("off") || is("0")) return false;
  reject_as_not("true or false (or 1 or 0)");
}

int64_t Setting::as_integer(int64_t low, int64_t high) const {
  const std::optional<double> value = number_of(*this);
  if (!value || *value != std::floor(*value) || *value < static_cast<double>(low) ||
      *value > static_cast<double>(high)) {
    reject_as_not(fmt::format("a whole number from {} to {}", low, high));
  }
  return static_cast<int64_t>(*value);
}

double Setting::as_real(const Bounds& bounds) const {
  const std::optional<double> value = number_of(*this);
  if (!value && text.find(',') != std::string::npos) reject_as_not("a number with a decimal point");
  if (!value || !bounds.contains(*value)) reject_as_not("a number that is " + bounds.describe());
  return *value;
}

std::string Setting::as_choice(std::span<const std::string> choices) const {
  for (const std::string& choice : choices) {
    if (is(choice)) return choice;
  }
  reject(fmt::format("unknown value {}; {}", quote(as_text()), suggest(text, choices)));
}

namespace {

// A number, and then one of the units in any case.
std::optional<double> parse_quantity(std::string_view text,
                                     const std::map<std::string, double>& units) {
  const std::string_view whole = trimmed(text);
  const size_t split = whole.find_last_of("0123456789.") + 1;
  const std::optional<double> count = parse_real(whole.substr(0, split));
  const auto unit = units.find(lowercase(trimmed(whole.substr(split))));
  if (!count || unit == units.end()) return std::nullopt;
  return *count * unit->second;
}

}  // namespace

uint64_t Setting::as_bytes() const {
  static const std::map<std::string, double> units{
      {"", 1},      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
      {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  const std::optional<double> bytes = parse_quantity(text, units);
  if (!bytes || !Bounds{1, 0x1p60}.contains(*bytes)) reject_as_not("a size such as 512MiB or 2GB");
  return static_cast<uint64_t>(*bytes);
}

double Setting::as_hertz() const {
  static const std::map<std::string, double> units{
      {"", 1}, {"hz", 1}, {"khz", 1e3}, {"mhz", 1e6}, {"ghz", 1e9}};
  const std::optional<double> hertz = parse_quantity(text, units);
  // A plain 80 is meant as megahertz more often than not.
  if (!hertz || !Bounds{1e4, 1e11}.contains(*hertz)) reject_as_not("a frequency such as 80MHz");
  return *hertz;
}

const std::vector<Setting>& Setting::as_list() const {
  if (kind != Kind::list) reject_as_not("a list, such as [a, b]");
  return items;
}

std::vector<Setting> Setting::as_items() const {
  if (kind != Kind::scalar) return as_list();
  if (!text.starts_with('(') || !text.ends_with(')')) return {*this};
  std::vector<Setting> parts;
  for (size_t start = 1; start + 1 < text.size();) {
    const size_t end = std::min(text.find(',', start), text.size() - 1);
    parts.push_back({kind,
                     std::string(trimmed(std::string_view(text).substr(start, end - start))),
                     {},
                     key,
                     path,
                     where});
    start = end + 1;
  }
  return parts;
}

const std::vector<Setting>& Setting::as_map(std::span<const std::string> known) const {
  if (kind != Kind::map && kind != Kind::null) reject_as_not("keys and values, as `key: value`");
  for (const Setting& item : items) {
    if (std::ranges::find(known, item.key) == known.end()) {
      trainhost::reject("{}: unknown key {}; {}", item.where, item.path, suggest(item.key, known));
    }
  }
  return items;
}

const Setting* Setting::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Setting::key);
  return found == items.end() || found->kind == Kind::null ? nullptr : &*found;
}

bool Setting::is(std::string_view word) const {
  return kind == Kind::scalar && lowercase(trimmed(text)) == lowercase(word);
}

}  // namespace trainhost
