#include "formats/labelled_series.hpp"

#include <cmath>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "formats/cells.hpp"
#include "formats/column_choice.hpp"
#include "formats/csv_dialect.hpp"

namespace trainhost {
namespace {

// Series of unequal length are padded with these.
bool is_missing(std::string_view cell) {
  return cell.empty() || cell == "?" || (cell.size() == 3 && lowercase(cell) == "nan");
}

void add_channel(std::span<const std::string_view> cells, const CsvDialect& dialect,
                 const std::string& where, Series& series) {
  while (!cells.empty() && is_missing(cells.back())) cells = cells.first(cells.size() - 1);
  ++series.channels;
  if (cells.empty())
    reject("{}: channel {} has no values; remove the line", where, series.channels);
  if (series.channels > 1 && std::ssize(cells) != series.length) {
    reject("{}: channel {} has {} values, and the first {}; give a series' channels one length",
           where, series.channels, cells.size(), series.length);
  }
  series.length = std::ssize(cells);
  for (size_t i = 0; i < cells.size(); ++i) {
    const auto place = [&] {
      return fmt::format("{}: value {} of channel {}", where, i + 1, series.channels);
    };
    const std::optional<double> number = number_of(cells[i], dialect.decimal_mark);
    if (!number) reject("{} is {}, which is not a number; fill it in", place(), quote(cells[i]));
    series.values.push_back(checked_float(*number, place));
  }
}

void add_label(std::string_view cell, const CsvDialect& dialect, const std::string& where,
               const DataSettings& config, Series& series) {
  const std::optional<double> number = number_of(cell, dialect.decimal_mark);
  if (config.predicts) {
    series.labels = {number && !is_spelt_as_code(cell) ? fmt::format("{}", *number)
                                                       : std::string(cell)};
  } else if (config.task.regresses()) {
    if (!number) reject("{}: the target {} is not a number; correct it", where, quote(cell));
    series.target_count = 1;
    series.targets.push_back(checked_float(*number, [&] { return where + ": the target"; }));
  } else {
    if (cell.empty()) reject("{}: the label is empty; fill it in", where);
    const bool is_code = config.infers() && is_spelt_as_code(cell);
    series.labels = {number && !is_code ? numeric_label(*number, where + ": the label")
                                        : std::string(cell)};
  }
}

// "(TIME,1),(TIME,2):(TIME,3):label" without its times, which must be evenly spaced.
std::string without_times(std::string_view line, const std::string& where) {
  std::string plain;
  std::vector<double> times;
  for (size_t open = line.find('('); open != std::string_view::npos; open = line.find('(')) {
    if (line.substr(0, open).find(':') != std::string_view::npos) times.clear();
    const size_t close = line.find(')', open);
    const size_t comma = line.substr(0, close).rfind(',');
    if (close == std::string_view::npos || comma == std::string_view::npos || comma < open)
      reject("{}: expected (time,value) pairs, as @timeStamps says", where);
    const std::string_view stamp = trimmed(line.substr(open + 1, comma - open - 1));
    const std::optional<Moment> moment = parse_time(stamp);
    times.push_back(moment ? moment->seconds : parse_real(stamp).value_or(NAN));
    const size_t count = times.size();
    const double step = count < 2 ? 1 : times[1] - times[0];
    const double own = count < 2 ? 1 : times[count - 1] - times[count - 2];
    const bool is_even = step > 0 && std::abs(own - step) <= 0.12 * step;
    if (!is_even) {
      reject("{}: the time {} does not follow the one before at an even step; resample the series",
             where, quote(stamp));
    }
    plain.append(line.substr(0, open)).append(line.substr(comma + 1, close - comma - 1));
    line.remove_prefix(close + 1);
  }
  return plain.append(line);
}

struct TsHeader {
  bool has_label = false;
  bool has_times = false;
  size_t first_row = 0;
};

TsHeader read_header(std::span<const CsvLine> lines, const std::string& name) {
  TsHeader header;
  Cells words;
  for (const CsvLine& line : lines) {
    ++header.first_row;
    CsvDialect{' '}.split(line.text, words);
    const std::string tag = lowercase(words[0]);
    const bool is_on = words.size() > 1 && lowercase(words[1]) == "true";
    if (tag == "@data") return header;
    if (tag == "@classlabel" || tag == "@targetlabel") header.has_label |= is_on;
    if (tag == "@timestamps") header.has_times = is_on;
    if (!tag.starts_with('@') && !tag.starts_with('%')) {
      reject("{}:{}: expected a line that starts with @, up to @data", name, line.number);
    }
  }
  reject("{}: there is no @data line; is this a .ts file?", name);
}

}  // namespace

std::vector<Series> parse_ts(std::string_view text, const std::string& name,
                             const DataSettings& config) {
  const Store<CsvLine> lines = content_lines(text);
  const TsHeader header = read_header(lines, name);
  if (!header.has_label && !config.task.reconstructs()) {
    reject("{}: has neither @classLabel true nor @targetLabel true, so nothing to learn", name);
  }
  if (header.first_row == lines.size()) reject("{}: no series follows @data", name);
  std::vector<Series> all;
  Cells parts;
  Cells cells;
  size_t usual_parts = 0;
  for (const CsvLine& line : std::span(lines).subspan(header.first_row)) {
    const std::string where = fmt::format("{}:{}", name, line.number);
    const std::string plain = header.has_times ? without_times(line.text, where) : "";
    CsvDialect{':'}.split(header.has_times ? plain : line.text, parts);
    if (all.empty()) usual_parts = parts.size();
    if (parts.size() != usual_parts || (header.has_label && parts.size() < 2)) {
      reject("{}: expected {} parts with colons between, channels and then any label, but found {}",
             where, std::max<size_t>(usual_parts, header.has_label ? 2 : 1), parts.size());
    }
    Series& series = all.emplace_back();
    if (header.has_label) {
      add_label(parts.back(), {}, where, config, series);
      parts.pop_back();
    }
    for (const size_t channel :
         choose_columns(config.variables, parts.size(), {}, where, feature_key("variables"))) {
      CsvDialect().split(parts[channel], cells);
      add_channel(cells, {}, where, series);
    }
  }
  return all;
}

std::vector<Series> parse_ucr(std::string_view text, const std::string& name,
                              const DataSettings& config) {
  const Store<CsvLine> lines = content_lines(text);
  if (lines.empty()) reject("{}: the file has no rows; remove it", name);
  const CsvDialect dialect = detect_dialect(lines, name, config);
  std::vector<Series> all;
  Cells cells;
  for (const CsvLine& line : lines) {
    const std::string where = fmt::format("{}:{}", name, line.number);
    dialect.split(line.text, cells);
    if (all.empty() && cells.size() > 1 && !number_of(cells[1], dialect.decimal_mark)) {
      reject(
          "{}: expected a label and then numbers, as in the UCR archive; for a table, set "
          "dataset.format: table",
          where);
    }
    Series& series = all.emplace_back();
    add_label(cells[0], dialect, where, config, series);
    add_channel(std::span(cells).subspan(1), dialect, where, series);
  }
  return all;
}

std::vector<Series> series_of_rows(const Table& table, const DataSettings& config) {
  const Column labels = as_texts(table.columns.back());
  const std::span<const Column> values(table.columns.data(), table.columns.size() - 1);
  std::vector<Series> all(table.rows);
  Cells channels;
  Cells cells;
  for (int64_t row = 0; row < table.rows; ++row) {
    const std::string where = table.place_of(row);
    add_label(labels.texts[labels.codes[row]], {}, where, config, all[row]);
    std::string text;
    for (const Column& column : values) {
      text += column.type == Column::Type::text ? column.texts[column.codes[row]]
                                                : fmt::format("{}", column.numbers[row]);
      text += ',';
    }
    CsvDialect{'\n'}.split(text, channels);
    for (const size_t channel :
         choose_columns(config.variables, channels.size(), {}, where, feature_key("variables"))) {
      CsvDialect().split(channels[channel], cells);
      add_channel(cells, {}, where, all[row]);
    }
  }
  return all;
}

}  // namespace trainhost
