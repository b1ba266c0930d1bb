#include "formats/cells.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace trainhost {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kDecimalDigits = "0123456789";
constexpr size_t kLongestNumber = 400;

bool is_among(std::string_view cell, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, cell) > 0;
}

// Removes the marks from "1,234,567.5". False if they are not every third digit.
bool ungroup(std::string& text, char mark) {
  size_t at = text.find(mark);
  if (at == kNowhere) return true;
  const size_t first = text.find_first_not_of("+-");
  if (at == first || at - first > 3 || text[first] == '0' ||
      text.find_first_not_of(kDecimalDigits, first) != at) {
    return false;
  }
  while (at < text.size() && text[at] == mark) {
    if (std::min(text.find_first_not_of(kDecimalDigits, at + 1), text.size()) != at + 4)
      return false;
    text.erase(at, 1);
    at += 3;
  }
  return text.find(mark) == kNowhere;
}

bool is_currency(std::string_view text) {
  return is_among(text, {"$", "US$", "R$", "\u20AC", "\u00A3", "\u00A5", "\u20B9", "\u20A9", "USD",
                         "EUR", "GBP", "CHF"});
}

}  // namespace

std::span<const std::string_view> missing_texts() {
  static constexpr std::array<std::string_view, 12> kTexts{
      "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NaT", "?", "#N/A", "<NA>", "NULL", "\\N"};
  return kTexts;
}

bool is_missing_text(std::string_view cell) {
  return cell.empty() || (cell.size() <= 4 && std::ranges::count(missing_texts(), cell) > 0);
}

bool is_missing_number(std::string_view cell) {
  if (cell.size() > 8) return false;
  const bool is_error = cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?'));
  return is_error || is_missing_text(cell) ||
         is_among(lowercase(cell), {"na", "n/a", "n.a.", "none", "null", "nil", "missing", "-",
                                    "--", "---", ".", "\u2013", "\u2014"});
}

std::optional<bool> truth_of(std::string_view cell) {
  const std::string word = cell.size() <= 5 ? lowercase(cell) : "";
  if (is_among(word, {"true", "yes", "on"})) return true;
  return is_among(word, {"false", "no", "off"}) ? std::optional(false) : std::nullopt;
}

std::optional<double> number_of(std::string_view cell, char decimal_mark) {
  if (decimal_mark == '.' || cell.find('.') == kNowhere) {
    if (const std::optional<double> plain = parse_real(cell)) return plain;
  }
  const bool is_full_width = cell.find("\xEF\xBC") != kNowhere;
  if (cell.size() > kLongestNumber ||
      (!is_full_width && cell.find_first_of(kDecimalDigits) == kNowhere))
    return std::nullopt;
  std::string text(cell);
  for (char c = '+'; is_full_width && c <= '9'; ++c)
    replace_all(text, std::string("\xEF\xBC") + static_cast<char>(c + 0x60), {&c, 1});
  replace_all(text, "\u2212", "-");
  if (text.starts_with("+ ") || text.starts_with("- "))
    text.erase(1, text.find_first_not_of(' ', 1) - 1);
  if (text.starts_with('(') && text.ends_with(')')) text = "-" + text.substr(1, text.size() - 2);
  if (text.ends_with('-')) text = "-" + text.substr(0, text.size() - 1);
  for (const std::string_view space : {"\u00A0", "\u202F", "'", "\u2019"})
    replace_all(text, space, " ");
  if (!ungroup(text, ' ') || !ungroup(text, decimal_mark == '.' ? ',' : '.')) return std::nullopt;
  std::ranges::replace(text, ',', '.');
  return parse_real(text);
}

std::optional<Quantity> quantity_of(std::string_view cell, char decimal_mark) {
  if (const std::optional<double> plain = number_of(cell, decimal_mark))
    return Quantity{*plain, ""};
  if (cell.size() > 48) return std::nullopt;
  const size_t label = cell.find_last_of(":=") + 1;
  if (label > 0 && cell.find_first_of(kDecimalDigits) == 0) return std::nullopt;
  size_t first = cell.find_first_of(kDecimalDigits, label);
  if (first == kNowhere) return std::nullopt;
  while (first > label && std::string_view("+-.").find(cell[first - 1]) != kNowhere) --first;
  size_t end = cell.find_first_not_of("0123456789+-.,", first);
  if (end == kNowhere) end = cell.size();
  std::string_view before = trimmed(cell.substr(label, first - label));
  const bool is_negated = before.starts_with('-');
  if (is_negated) before.remove_prefix(1);
  const std::string_view digits = cell.substr(first, end - first);
  const std::string_view after = trimmed(cell.substr(end));
  const bool is_unit = after.size() <= 6 && after.find_first_of(" \t,;|+-.") == kNowhere &&
                       after.find_first_of(kDecimalDigits) > (after.starts_with('e') ? 1U : 0U) &&
                       !is_among(lowercase(after), {"am", "pm"}) &&
                       (cell.size() - end > after.size() || after == "%" || is_currency(after) ||
                        after.starts_with("\u00B0") || digits.find(decimal_mark) != kNowhere);
  const std::optional<double> number = number_of(digits, decimal_mark);
  if (!number || (!before.empty() && !is_currency(before)) || (!after.empty() && !is_unit))
    return std::nullopt;
  return Quantity{is_negated ? -*number : *number,
                  std::string(cell.substr(0, label)).append(before).append(" ").append(after)};
}

bool is_spelt_as_code(std::string_view number) {
  const auto digits = std::ranges::count_if(number, [](char c) { return c >= '0' && c <= '9'; });
  const auto marks = std::ranges::count_if(number, [](char c) { return c == 'e' || c == 'E'; });
  if (number.size() < 2 || digits + marks < std::ssize(number)) return false;
  return number[0] == '0' || number.size() > 15 || marks > 0;
}

}  // namespace trainhost
