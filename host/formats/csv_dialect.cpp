#include "formats/csv_dialect.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "formats/cells.hpp"
#include "formats/times.hpp"

namespace trainhost {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kSeparators = ",;\t| ";

// The index after the quote that closes the one at `start`; a doubled quote is a character.
size_t after_quoted(std::string_view line, size_t start) {
  size_t close = line.find(line[start], start + 1);
  while (close != kNone && close + 1 < line.size() && line[close + 1] == line[start])
    close = line.find(line[start], close + 2);
  return close == kNone ? start : close + 1;
}

std::string_view unquoted(std::string_view cell) {
  cell = trimmed(cell);
  const bool quoted = cell.size() >= 2 && (cell.front() == '"' || cell.front() == '\'') &&
                      cell.back() == cell.front();
  return quoted ? trimmed(cell.substr(1, cell.size() - 2)) : cell;
}

// Where the line that `text` starts with ends, which is not within a quoted cell.
size_t end_of_line(std::string_view text) {
  size_t end = std::min(text.find('\n'), text.size());
  for (size_t at = text.substr(0, end).find('"'); at != kNone;) {
    const bool opens = at == 0 || kSeparators.find(text[at - 1]) != kNone;
    size_t after = opens ? after_quoted(text, at) : at;
    // A quote that no cell's end follows is a character, such as an inch.
    if (after > end && after < text.size() && text[after] != '\n' &&
        kSeparators.substr(0, 4).find(text[after]) == kNone)
      after = at;
    if (after > end) end = std::min(text.find('\n', after), text.size());
    at = text.substr(0, end).find('"', std::max(after, at + 1));
  }
  return end;
}

// The time in "10:15:00.017 -> 1,2" or "[10:15:00] 1,2", which it takes off the line.
std::optional<std::string_view> take_stamp(std::string_view& line) {
  const size_t start = line.starts_with('[') ? 1 : 0;
  const size_t colon = line.substr(0, 24).find(':');
  if (colon == kNone) return std::nullopt;
  const size_t end = line.find_first_of("] ", colon);
  if (end == kNone) return std::nullopt;
  std::string_view stamp = line.substr(start, end - start);
  if (stamp.ends_with(':')) stamp.remove_suffix(1);
  if (stamp.ends_with(',') || stamp.ends_with(';') || !parse_time(stamp)) return std::nullopt;
  line = trimmed(line.substr(end + 1));
  for (const std::string_view arrow : {"->", "=>", ">", "- ", ":"}) {
    if (line.starts_with(arrow)) line = trimmed(line.substr(arrow.size()));
  }
  return stamp;
}

// How much of the sample a dialect reads as values. Negative unless most lines have one width of
// several cells.
int64_t fit_of(CsvDialect dialect, std::span<const CsvLine> sample) {
  const auto may_divide = [&](const CsvLine& line) {
    return dialect.has_stamps || dialect.separator == ' ' ||
           line.text.find(dialect.separator) != kNone;
  };
  if (2 * std::ranges::count_if(sample, may_divide) < std::ssize(sample)) return -1;
  Cells cells;
  int64_t divided = 0;
  int64_t fit = 0;
  std::map<size_t, int64_t> widths;
  for (const CsvLine& line : sample) {
    dialect.split(line.text, cells);
    const size_t width = cells.size();
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.size() > 1 || width > 2) {
      ++divided;
      ++widths[width];
    }
    for (const std::string_view cell : std::span(cells).first(std::min<size_t>(cells.size(), 64))) {
      // In `1.5, "a 2"`, the comma parts the cells and the quotes hold one. Neither is a unit.
      if (dialect.separator == ' ' &&
          (cell.ends_with(',') || cell.ends_with(';') || cell.find('"') != kNone))
        continue;
      const bool may_be_comma = dialect.separator != ',' && cell.find(',') != kNone;
      if (dialect.is_value(cell) || (may_be_comma && CsvDialect{';', ','}.is_value(cell)))
        fit += std::ssize(cell) + 1;
    }
  }
  if (divided == 0 || 2 * divided < std::ssize(sample)) return -1;
  const int64_t agreeing =
      std::ranges::max_element(widths, {}, [](const auto& entry) { return entry.second; })->second;
  // Words and their spaces differ in number from line to line.
  return (fit + 1) * agreeing;
}

// Whether a line's spaces are within texts, as in "3,Room 101". They are if `separator` divides it
// as it does a header without spaces, or parts off a number that they would leave in a word.
bool has_spaces_in_texts(std::string_view line, std::string_view header, char separator) {
  const auto cells_of = [](std::string_view text, char by) {
    Cells cells;
    CsvDialect{by}.split(text, cells);
    return cells;
  };
  const Cells cells = cells_of(line, separator);
  if (cells.size() < 2) return false;
  const Cells words = cells_of(line, ' ');
  if (header.find(' ') == kNone && cells_of(header, separator).size() == cells.size())
    return separator != '\t' || words.size() != cells.size();
  const auto is_left_in_word = [](std::string_view cell, std::string_view word) {
    const size_t comma = word.find(',', 1);
    const auto is_digit = [&](size_t i) {
      return i < word.size() && word[i] >= '0' && word[i] <= '9';
    };
    const bool may_be_decimal = comma != kNone && is_digit(comma - 1) && is_digit(comma + 1);
    return number_of(cell, '.') && word.size() > cell.size() + 1 && !may_be_decimal;
  };
  return is_left_in_word(cells.front(), words.front()) ||
         is_left_in_word(cells.back(), words.back());
}

CsvDialect detect_separator(std::span<const CsvLine> sample, std::string_view header,
                            const FormatSettings& config) {
  static const std::map<std::string, std::string> named{
      {"comma", ","}, {"semicolon", ";"}, {"tab", "\t"}, {"bar", "|"}, {"space", " "}};
  const bool is_open = config.separator == "auto";
  const auto most_lines = [&](const auto& test) {
    return 2 * std::ranges::count_if(sample, test) > std::ssize(sample);
  };
  const bool has_ends = most_lines([](const CsvLine& line) {
    return trimmed(line.text).ends_with(';') && std::ranges::count(line.text, ';') == 1;
  });
  const bool has_stamps =
      most_lines([](CsvLine line) { return take_stamp(line.text).has_value(); });
  CsvDialect best{is_open ? ';' : named.at(config.separator)[0]};  // which suits one column
  int64_t best_fit = -1;
  for (const bool stamps : {false, true}) {
    for (const char separator : is_open ? ";\t|, " : named.at(config.separator)) {
      if ((stamps && !has_stamps) ||
          (is_open && separator == ',' && config.decimal_mark == "comma"))
        continue;
      const CsvDialect dialect{separator, '.', has_ends ? ';' : '\0', stamps};
      const int64_t fit = fit_of(dialect, sample);
      if (fit <= best_fit) continue;
      // In "12 kg" or "1 234", a space parts nothing.
      const bool is_one_value =
          is_open && separator == ' ' && most_lines([](const CsvLine& line) {
            return !number_of(trimmed(line.text), '.') && CsvDialect().is_value(trimmed(line.text));
          });
      const auto parts_texts = [&](char other) {
        return most_lines(
            [&](const CsvLine& line) { return has_spaces_in_texts(line.text, header, other); });
      };
      if (is_one_value || (is_open && !stamps && separator == ' ' &&
                           std::ranges::any_of(std::string_view(",;|\t"), parts_texts)))
        continue;
      best = dialect;
      best_fit = fit;
    }
  }
  return best;
}

// With commas for separators, "0,05" is rather a decimal comma than the integers 0 and 05, and so
// is a column of single digits of every kind.
std::optional<CsvLine> split_decimal(std::span<const CsvLine> lines,
                                     std::span<const CsvLine> sample,
                                     const FormatSettings& config) {
  const auto is_digits_and_commas = [](const CsvLine& line) {
    return trimmed(line.text).find_first_not_of("0123456789,-") == kNone &&
           std::ranges::count(line.text, ',') % 2 == 1;
  };
  if (!std::ranges::all_of(sample, is_digits_and_commas)) return std::nullopt;
  Cells cells;
  std::set<std::string_view> digits;
  bool are_single = config.infers();
  for (const CsvLine& line : lines.first(std::min<size_t>(lines.size(), 10'000))) {
    CsvDialect().split(line.text, cells);
    if (!is_digits_and_commas(line)) {
      if (cells.size() > 1) return std::nullopt;  // a header names both
      continue;
    }
    if (cells[0] == "-0" || (cells[1].size() > 1 && cells[1].front() == '0')) return line;
    for (size_t i = 1; i < cells.size(); i += 2) are_single &= cells[i].size() == 1;
    if (are_single) digits.insert(cells[1]);
  }
  return are_single && digits.size() >= 7 ? std::optional(sample.back()) : std::nullopt;
}

char detect_decimal_mark(std::span<const CsvLine> lines, const CsvDialect& dialect,
                         const std::string& name) {
  std::optional<std::pair<int64_t, std::string_view>> unclear;
  Cells cells;
  for (size_t count = 0; count < lines.size(); ++count) {
    // The search starts in the middle, so that a number in a title does not decide.
    const CsvLine& line = lines[(count + (lines.size() / 2)) % lines.size()];
    if (count > 10'000 && !unclear && dialect.separator == ',') break;
    if (line.text.find('.') == kNone &&
        line.text.find(dialect.separator == ',' ? '"' : ',') == kNone)
      continue;
    dialect.split(line.text, cells);
    for (const std::string_view cell : cells) {
      if (cell.find_first_of(".,") == kNone) continue;
      const bool with_point = quantity_of(cell, '.').has_value();
      const bool with_comma = quantity_of(cell, ',').has_value();
      if (with_point != with_comma) return with_point ? '.' : ',';
      // A comma in a number's label, as in "Time, GMT-05:00", says nothing.
      if (!with_point || unclear || cell.find(',', cell.find_last_of(":=") + 1) == kNone) continue;
      // Where prices are in dollars or pounds, a comma marks thousands.
      if (cell.starts_with('$') || cell.starts_with("\u00A3")) return '.';
      unclear = {line.number, cell};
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

std::string_view CsvDialect::take_cell(std::string_view& rest) const {
  size_t end = 0;
  while (end < rest.size() && rest[end] == ' ') ++end;
  if (end < rest.size() && rest[end] == '"') end = after_quoted(rest, end);
  while (end < rest.size() && rest[end] != separator && (separator != ' ' || rest[end] != '\t'))
    ++end;
  const std::string_view cell = unquoted(rest.substr(0, end));
  rest.remove_prefix(end);
  return cell;
}

void CsvDialect::split(std::string_view line, Cells& cells) const {
  cells.clear();
  if (line_end != 0 && trimmed(line).ends_with(line_end))
    line = line.substr(0, line.rfind(line_end));
  if (has_stamps) cells.push_back(take_stamp(line).value_or(""));
  while (true) {
    if (separator == ' ') line = trimmed(line);
    cells.push_back(take_cell(line));
    if (line.empty() || cells.size() > 2'000'000) return;
    line.remove_prefix(1);
  }
}

bool CsvDialect::is_value(std::string_view cell) const {
  return !is_missing_text(cell) && (quantity_of(cell, decimal_mark) || parse_time(cell));
}

Store<CsvLine> split_lines(std::string_view text) {
  Store<CsvLine> lines;
  for (int64_t number = 1; !text.empty(); ++number) {
    const size_t first_end = std::min(text.find('\n'), text.size());
    const bool has_quotes = text.substr(0, first_end).find('"') != kNone && text[0] != '#';
    const std::string_view line = text.substr(0, has_quotes ? end_of_line(text) : first_end);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (!trimmed(line).empty() || line.find('\t') != kNone) lines.push_back({line, number});
    number += std::ranges::count(line.substr(first_end), '\n');
  }
  return lines;
}

bool starts_as_comment(const CsvLine& line) {
  const std::string_view content = trimmed(line.text);
  return content.starts_with('#') && !content.starts_with("#N/A") &&
         content.substr(0, 8).find_first_of("!?") == kNone;
}

Store<CsvLine> content_lines(std::string_view text) {
  Store<CsvLine> lines = split_lines(text);
  const auto idle = std::ranges::remove_if(lines, [](const CsvLine& line) {
    return starts_as_comment(line) || line.text.find_first_not_of(",;|\t \"") == kNone;
  });
  lines.resize(lines.size() - idle.size());
  return lines;
}

std::vector<CsvLine> sample_lines(std::span<const CsvLine> lines) {
  constexpr size_t kMostLines = 64;
  constexpr size_t kMostBytes = 1 << 18;
  const auto is_empty = [](const CsvLine& line) {
    return line.text.find_first_not_of(",;|\t \"") == kNone;
  };
  // Rows may all start with a #, as the numbers of orders do.
  const auto is_prose = [](const CsvLine& line) {
    return line.text.starts_with("# ") || line.text.find_first_of(",;\t") == kNone;
  };
  const bool has_rows_without = std::ranges::any_of(
      lines.subspan(std::min<size_t>(lines.size() - 1, 1)),
      [&](const CsvLine& line) { return !is_empty(line) && !starts_as_comment(line); });
  const auto is_idle = [&](const CsvLine& line) {
    return is_empty(line) || (starts_as_comment(line) && (has_rows_without || is_prose(line)));
  };
  while (!lines.empty() && is_idle(lines.front())) lines = lines.subspan(1);
  while (!lines.empty() && is_idle(lines.back())) lines = lines.first(lines.size() - 1);
  lines = lines.subspan(lines.size() / 2);
  std::vector<CsvLine> sample;
  size_t bytes = 0;
  // An odd step, so that it does not keep time with a slower channel.
  for (size_t i = 0; i < lines.size() && (bytes < kMostBytes || sample.size() < 3);
       i += (lines.size() / kMostLines) | 1U) {
    if (!is_idle(lines[i])) bytes += sample.emplace_back(lines[i]).text.size();
  }
  if (sample.empty() && !lines.empty()) sample.push_back(lines.back());
  return sample;
}

CsvDialect detect_dialect(std::span<const CsvLine> lines, const std::string& name,
                          const FormatSettings& config) {
  const std::vector<CsvLine> sample = sample_lines(lines);
  CsvDialect dialect = detect_separator(sample, lines.empty() ? "" : lines.front().text, config);
  if (config.decimal_mark != "auto") {
    dialect.decimal_mark = config.decimal_mark == "comma" ? ',' : '.';
    return dialect;
  }
  if (config.separator == "auto" && dialect.separator == ',') {
    if (const std::optional<CsvLine> line = split_decimal(lines, sample, config)) {
      reject(
          "{}:{}: {} may be decimal commas or whole numbers with commas between; set "
          "dataset.decimal_mark to comma or point",
          name, line->number, quote(line->text));
    }
  }
  dialect.decimal_mark = detect_decimal_mark(lines, dialect, name);
  return dialect;
}

}  // namespace trainhost
