#include "formats/csv_dialect.hpp"

#include <algorithm>
#include <map>

#include "failure.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";

// The index after the quote that closes the one at `start`; a doubled quote is a character.
size_t after_quoted(std::string_view line, size_t start) {
  size_t close = line.find('"', start + 1);
  while (close != kNone && line.substr(close).starts_with("\"\""))
    close = line.find('"', close + 2);
  return close == kNone ? start : close + 1;
}

std::string_view unquoted(std::string_view cell) {
  cell = trimmed(cell);
  const bool quoted = cell.size() >= 2 && (cell.front() == '"' || cell.front() == '\'') &&
                      cell.back() == cell.front();
  return quoted ? trimmed(cell.substr(1, cell.size() - 2)) : cell;
}

// Removes the marks from "1,234,567.5". False if they are not every third digit.
bool ungroup(std::string& text, char mark) {
  size_t at = text.find(mark);
  if (at == kNone) return true;
  const size_t first = text.find_first_not_of("+-");
  if (at == first || at - first > 3 || text[first] == '0' ||
      text.find_first_not_of(kDigits, first) != at) {
    return false;
  }
  while (at < text.size() && text[at] == mark) {
    if (std::min(text.find_first_not_of(kDigits, at + 1), text.size()) != at + 4) return false;
    text.erase(at, 1);
    at += 3;
  }
  return text.find(mark) == kNone;
}

// The last lines, which are past any title.
std::span<const CsvLine> sample_of(std::span<const CsvLine> lines) {
  return lines.last(std::min<size_t>(lines.size(), 25));
}

char detect_separator(std::span<const CsvLine> lines, bool decimal_commas) {
  const std::span<const CsvLine> sample = sample_of(lines);
  std::vector<std::string_view> cells;
  for (const char separator : {';', '\t', '|', ',', ' '}) {
    if (separator == ',' && decimal_commas) continue;
    const CsvDialect dialect{separator};
    const auto divided = std::ranges::count_if(sample, [&](const CsvLine& line) {
      dialect.split(line.text, cells);
      // In "1,<tab>2" the tab is only padding, and in "1,5 2,5" the comma is no separator.
      const bool padding = separator == '\t' && cells.front().ends_with(',');
      const bool spaced = separator == ',' && cells.size() > 2 && !dialect.number(cells[1]) &&
                          cells[1].find(' ') != kNone &&
                          cells[1].find_first_not_of("0123456789 +-eE") == kNone;
      return cells.size() > 1 && !padding && !spaced;
    });
    if (2 * divided >= std::ssize(sample) && divided > 0) return separator;
  }
  return ';';  // one column
}

// "0,05" with a comma for a separator is a decimal comma, rather than the integers 0 and 05.
void check_for_split_decimals(std::span<const CsvLine> lines, const std::string& name) {
  const std::span<const CsvLine> sample = sample_of(lines);
  const auto is_digits_and_commas = [](const CsvLine& line) {
    return trimmed(line.text).find_first_not_of("0123456789,-") == kNone &&
           line.text.find(',') != kNone;
  };
  if (!std::ranges::all_of(sample.subspan(sample.size() / 2), is_digits_and_commas)) return;
  std::vector<std::string_view> cells;
  for (const CsvLine& line : lines) {
    const std::string_view second = trimmed(line.text.substr(line.text.find(',') + 1));
    if (!second.starts_with('0') && !trimmed(line.text).starts_with("-0")) continue;
    CsvDialect().split(line.text, cells);
    if (cells.size() % 2 == 0 && is_digits_and_commas(line) &&
        (cells[0] == "-0" || (cells[1].size() > 1 && cells[1].front() == '0'))) {
      reject(
          "{}:{}: {} may be decimal commas or whole numbers with commas between; set "
          "dataset.decimal_mark to comma or point",
          name, line.number, quote(line.text));
    }
  }
}

char detect_decimal_mark(std::span<const CsvLine> lines, char separator, const std::string& name) {
  const CsvDialect point{separator, '.'};
  const CsvDialect comma{separator, ','};
  std::optional<std::pair<int64_t, std::string_view>> unclear;
  std::vector<std::string_view> cells;
  for (size_t count = 0; count < lines.size(); ++count) {
    // From the middle on first, so that a number in a title does not decide.
    const CsvLine& line = lines[(count + (lines.size() / 2)) % lines.size()];
    if (line.text.find('.') == kNone && line.text.find(separator == ',' ? '"' : ',') == kNone)
      continue;
    point.split(line.text, cells);
    for (const std::string_view cell : cells) {
      if (cell.find_first_of(".,") == kNone) continue;
      const bool with_point = point.number(cell).has_value();
      const bool with_comma = comma.number(cell).has_value();
      if (with_point != with_comma) return with_point ? '.' : ',';
      if (with_point && !unclear && cell.find(',') != kNone) unclear = {line.number, cell};
    }
  }
  if (unclear) {
    reject(
        "{}:{}: the comma in {} may mark decimals or thousands; set dataset.decimal_mark to "
        "comma or point",
        name, unclear->first, quote(unclear->second));
  }
  return '.';
}

}  // namespace

void CsvDialect::split(std::string_view line, std::vector<std::string_view>& cells) const {
  cells.clear();
  if (separator == ' ') line = trimmed(line);
  for (size_t start = 0; start != kNone;) {
    size_t from = start;
    while (from < line.size() && line[from] == ' ') ++from;
    if (from < line.size() && line[from] == '"') from = after_quoted(line, from);
    const size_t end =
        separator == ' ' ? line.find_first_of(" \t", from) : line.find(separator, from);
    cells.push_back(unquoted(line.substr(start, end - start)));
    if (end == kNone) return;
    start = separator == ' ' ? line.find_first_not_of(" \t", end) : end + 1;
  }
}

std::optional<double> CsvDialect::number(std::string_view cell) const {
  if (decimal_mark == '.') {
    if (const std::optional<double> plain = parse_real(cell)) return plain;
  }
  std::string text(cell);
  replace_all(text, "\u2212", "-");
  for (const std::string_view space : {"\u00A0", "\u202F", "'", "\u2019"}) {
    replace_all(text, space, " ");
  }
  if (!ungroup(text, ' ') || !ungroup(text, decimal_mark == '.' ? ',' : '.')) return std::nullopt;
  std::ranges::replace(text, ',', '.');
  return parse_real(text);
}

Store<CsvLine> content_lines(std::string_view text) {
  Store<CsvLine> lines;
  lines.reserve(std::ranges::count(text, '\n') + 1);
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::string_view content = trimmed(line);
    // A spreadsheet's error values, such as #N/A, are cells and no comments.
    const bool comment = content.starts_with('#') && !content.starts_with("#N/A") &&
                         content.substr(0, 8).find_first_of("!?") == kNone;
    if (!comment && content.find_first_not_of(",;|\t \"") != kNone) lines.push_back({line, number});
  }
  return lines;
}

CsvDialect detect_dialect(std::span<const CsvLine> lines, const std::string& name,
                          const std::string& separator, const std::string& decimal_mark) {
  static const std::map<std::string, char> separators{
      {"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"bar", '|'}, {"space", ' '}};
  CsvDialect dialect;
  dialect.separator = separator == "auto" ? detect_separator(lines, decimal_mark == "comma")
                                          : separators.at(separator);
  if (decimal_mark != "auto") {
    dialect.decimal_mark = decimal_mark == "comma" ? ',' : '.';
    return dialect;
  }
  if (separator == "auto" && dialect.separator == ',') check_for_split_decimals(lines, name);
  dialect.decimal_mark = detect_decimal_mark(lines, dialect.separator, name);
  return dialect;
}

}  // namespace trainhost
