#include "formats/labelled_series.hpp"

#include <cmath>

#include "failure.hpp"
#include "formats/csv_columns.hpp"
#include "formats/csv_dialect.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

using Cells = std::vector<std::string_view>;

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
    const std::optional<double> number = dialect.number(cells[i]);
    if (!number) reject("{} is {}, which is not a number; fill it in", place(), quote(cells[i]));
    series.values.push_back(checked_float(*number, place));
  }
}

void add_label(std::string_view cell, const CsvDialect& dialect, const std::string& where,
               const Config& config, Series& series) {
  const std::optional<double> number = dialect.number(cell);
  if (config.predicts) return;
  if (config.task == Task::regression) {
    if (!number) reject("{}: the target {} is not a number; correct it", where, quote(cell));
    series.target_count = 1;
    series.targets.push_back(checked_float(*number, [&] { return where + ": the target"; }));
  } else {
    if (cell.empty()) reject("{}: the label is empty; fill it in", where);
    series.labels = {number ? numeric_label(*number, where + ": the label") : std::string(cell)};
  }
}

struct TsHeader {
  bool has_label = false;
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
    if (tag == "@timestamps" && is_on) {
      reject("{}:{}: values with time stamps are not read; save the series evenly spaced", name,
             line.number);
    }
    if (!tag.starts_with('@') && !tag.starts_with('%')) {
      reject("{}:{}: expected a line that starts with @, up to @data", name, line.number);
    }
  }
  reject("{}: there is no @data line; is this a .ts file?", name);
}

}  // namespace

std::vector<Series> parse_ts(std::string_view text, const std::string& name, const Config& config) {
  const Store<CsvLine> lines = content_lines(text);
  const TsHeader header = read_header(lines, name);
  if (!header.has_label && config.task != Task::anomaly_detection) {
    reject("{}: has neither @classLabel true nor @targetLabel true, so nothing to learn", name);
  }
  if (header.first_row == lines.size()) reject("{}: no series follows @data", name);
  std::vector<Series> all;
  Cells parts;
  Cells cells;
  size_t usual_parts = 0;
  for (const CsvLine& line : std::span(lines).subspan(header.first_row)) {
    const std::string where = fmt::format("{}:{}", name, line.number);
    CsvDialect{':'}.split(line.text, parts);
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
                              const Config& config) {
  const Store<CsvLine> lines = content_lines(text);
  if (lines.empty()) reject("{}: the file has no rows; remove it", name);
  const CsvDialect dialect = detect_dialect(lines, name, config.separator, config.decimal_mark);
  std::vector<Series> all;
  Cells cells;
  for (const CsvLine& line : lines) {
    const std::string where = fmt::format("{}:{}", name, line.number);
    dialect.split(line.text, cells);
    if (all.empty() && cells.size() > 1 && !dialect.number(cells[1])) {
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

}  // namespace trainhost
