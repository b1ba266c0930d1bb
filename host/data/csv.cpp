#include "data/csv.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "data/csv_columns.hpp"
#include "data/csv_dialect.hpp"
#include "failure.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

using Cells = std::vector<std::string_view>;

class Reader {
 public:
  Reader(std::string_view text, const std::string& name, const Config& config)
      : name_(name), config_(config), lines_(content_lines(text)) {
    if (lines_.empty()) reject("{}: the file has no rows; remove it", name_);
    dialect_ = detect_dialect(lines_, name_, config.separator, config.decimal_mark);
    width_ = usual_width();
  }

  Series read() {
    const size_t first = find_header();
    const std::vector<size_t> columns = find_channels(lines_[first]);
    series_.channels = std::ssize(columns);
    series_.length = static_cast<int64_t>(lines_.size() - first);
    series_.values.resize(series_.channels * series_.length);
    for (int64_t row = 0; row < series_.length; ++row) {
      const CsvLine& line = lines_[first + row];
      const Cells& cells = row_cells(line);
      check_times(line, cells);
      for (size_t channel = 0; channel < columns.size(); ++channel) {
        series_.values[(channel * series_.length) + row] = value(line, cells, columns[channel]);
      }
    }
    note_counter(columns[0]);
    return std::move(series_);
  }

 private:
  // Without the empty cells at its end, which spreadsheets and loggers add.
  const Cells& cells_of(const CsvLine& line) {
    dialect_.split(line.text, cells_);
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    return cells_;
  }

  const Cells& row_cells(const CsvLine& line) {
    dialect_.split(line.text, cells_);
    while (cells_.size() > width_ && cells_.back().empty()) cells_.pop_back();
    if (cells_.size() != width_) {
      reject("{}:{}: this row has {} cell{}, and the others {}; mend or remove it", name_,
             line.number, cells_.size(), cells_.size() == 1 ? "" : "s", width_);
    }
    return cells_;
  }

  size_t usual_width() {
    std::map<size_t, int> counts;
    for (const CsvLine& line : std::span(lines_).last(std::min<size_t>(lines_.size(), 200))) {
      if (const Cells& cells = cells_of(line); numbers_in(cells) > 0) ++counts[cells.size()];
    }
    if (counts.empty()) {
      reject(
          "{}:{}: no number in {}; if this is data, set dataset.separator and "
          "dataset.decimal_mark",
          name_, lines_.back().number, quote(lines_.back().text));
    }
    return std::ranges::max_element(
               counts, {}, [](const auto& entry) { return std::pair(entry.second, entry.first); })
        ->first;
  }

  size_t numbers_in(const Cells& cells) const {
    return std::ranges::count_if(
        cells, [&](std::string_view cell) { return dialect_.number(cell).has_value(); });
  }

  // A damaged row counts as data, so that it is reported and not taken for a title.
  bool is_data(size_t index) {
    const Cells& cells = cells_of(lines_[index]);
    if (numbers_in(cells) == 0) return false;
    if (dialect_.number(cells[0]) || is_time_value(cells[0])) return true;
    if (cells.size() != width_) return false;
    // "rate,100" above a header is a title.
    if (index + 1 == lines_.size()) return true;
    return numbers_in(cells_of(lines_[index + 1])) > 0;
  }

  // pandas heads unnamed columns 0, 1, 2, which the rows below, having fractions, are unlike.
  bool is_numbered_header(size_t index) {
    if (index + 1 == lines_.size() || width_ < 2) return false;
    const Cells& cells = cells_of(lines_[index]);
    if (cells.size() != width_) return false;
    const size_t skipped = cells[0].empty() || is_time_name(cells[0]) ? 1 : 0;
    for (size_t i = skipped; i < cells.size(); ++i) {
      if (cells[i] != std::to_string(i - skipped)) return false;
    }
    return skipped == 1 || lines_[index + 1].text.find(dialect_.decimal_mark) != std::string::npos;
  }

  // Returns the index of the first row of data. Of the lines above it, the header is the first of
  // the last run that has a full row of cells: the others of that run hold units.
  size_t find_header() {
    size_t first = 0;
    while (first < lines_.size() && !is_data(first)) ++first;
    if (first == lines_.size()) {
      reject("{}:{}: no row of numbers; check dataset.separator", name_, lines_.back().number);
    }
    size_t header = first;
    while (header > 0 && cells_of(lines_[header - 1]).size() == width_ && numbers_in(cells_) == 0) {
      --header;
      if (width_ == 1) break;  // a title is as wide as a header
    }
    if (header == first && is_numbered_header(first)) {
      series_.notes.emplace_back("took a first row of 0, 1, ... for column names");
      ++first;
    }
    if (header < first) {
      const Cells& cells = cells_of(lines_[header]);
      header_.assign(cells.begin(), cells.end());
    } else if (first > 0 && cells_of(lines_[first - 1]).size() > 1 && dialect_.separator != ' ' &&
               numbers_in(cells_) == 0) {
      reject(
          "{}:{}: this header has {} names, but the rows have {} cells; mend it, or start it "
          "with # if it is a title",
          name_, lines_[first - 1].number, cells_.size(), width_);
    }
    if (first > (header_.empty() ? 0U : 1U)) {
      series_.notes.emplace_back("skipped lines of text above the data");
    }
    return first;
  }

  std::string column_name(size_t column) const {
    return fmt::format("column {}{}", column + 1,
                       header_.empty() ? "" : " (" + quote(header_[column]) + ")");
  }

  bool is_time_column(size_t column, std::string_view cell) const {
    if (!dialect_.number(cell) && is_time_value(cell)) return true;
    if (header_.empty()) return false;
    const auto* named = std::get_if<std::vector<std::string>>(&config_.variables);
    if (named != nullptr && std::ranges::count(*named, header_[column]) > 0) return false;
    const bool is_index = column == 0 && (header_[0].empty() || header_[0] == "Unnamed: 0");
    return is_index || is_time_name(header_[column]);
  }

  std::vector<size_t> find_channels(const CsvLine& first_row) {
    std::vector<size_t> data_columns;
    std::vector<std::string> names;
    const Cells& cells = row_cells(first_row);
    for (size_t column = 0; column < width_; ++column) {
      if (is_time_column(column, cells[column])) {
        series_.notes.push_back("left out " + column_name(column) + " as a time or an index");
        time_columns_.push_back(column);
        continue;
      }
      data_columns.push_back(column);
      if (!header_.empty()) names.push_back(header_[column]);
    }
    std::vector<size_t> columns =
        choose_columns(config_.variables, data_columns.size(), names, name_);
    if (columns.size() < data_columns.size()) {
      series_.notes.push_back(fmt::format("used {} of {} data columns, as `variables` says",
                                          columns.size(), data_columns.size()));
    }
    for (size_t& column : columns) {
      if (!names.empty()) series_.names.push_back(names[column]);
      column = data_columns[column];
    }
    return columns;
  }

  // A spreadsheet's row of totals shows only in the word where its time should be.
  void check_times(const CsvLine& line, const Cells& cells) const {
    for (const size_t column : time_columns_) {
      if (cells[column].empty() || cells[column].find_first_of("0123456789") != std::string::npos)
        continue;
      reject("{}:{}: {} holds {}, which is not a time; remove the row if it is no measurement",
             name_, line.number, column_name(column), quote(cells[column]));
    }
  }

  float value(const CsvLine& line, const Cells& cells, size_t column) const {
    const std::optional<double> number = dialect_.number(cells[column]);
    if (number && std::abs(*number) <= std::numeric_limits<float>::max()) {
      return static_cast<float>(*number);
    }
    const std::string problem =
        cells[column].empty() ? "is empty"
                              : fmt::format("holds {}, which is not a {}number",
                                            quote(cells[column]), number ? "finite 32-bit " : "");
    reject(
        "{}:{}: {} {}; correct it, or leave the column out with "
        "data_processing_feature_extraction.variables",
        name_, line.number, column_name(column), problem);
  }

  // An unnamed time or row number cannot be told from a ramp, so it stays, with a word.
  void note_counter(size_t column) {
    if (series_.length < 16 || series_.channels < 2) return;
    const std::span<const float> values = std::span(series_.values).first(series_.length);
    if (std::ranges::adjacent_find(values, std::greater_equal<>()) == values.end()) {
      series_.notes.push_back(column_name(column) +
                              " only rises, like a time or a row number, but is used as a channel "
                              "(`variables` can leave it out)");
    }
  }

  const std::string& name_;
  const Config& config_;
  std::vector<CsvLine> lines_;
  CsvDialect dialect_;
  size_t width_ = 0;
  std::vector<std::string> header_;
  std::vector<size_t> time_columns_;
  Cells cells_;
  Series series_;
};

}  // namespace

Series parse_csv(std::string_view text, const std::string& name, const Config& config) {
  return Reader(text, name, config).read();
}

}  // namespace trainhost
