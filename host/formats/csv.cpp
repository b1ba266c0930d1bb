#include "formats/csv.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <unordered_map>

#include "failure.hpp"
#include "formats/csv_columns.hpp"
#include "formats/csv_dialect.hpp"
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

  Series read(bool has_label) {
    const size_t first = find_header();
    series_.length = static_cast<int64_t>(lines_.size() - first);
    find_columns(lines_[first], has_label);
    std::vector<float> numbers(width_);
    for (int64_t row = 0; row < series_.length; ++row) {
      const CsvLine& line = lines_[first + row];
      std::string_view label;
      if (!read_plain_row(line.text, numbers, label)) read_any_row(line, numbers, label);
      for (size_t channel = 0; channel < plan_.channels.size(); ++channel) {
        series_.values[(channel * series_.length) + row] = numbers[plan_.channels[channel]];
      }
      for (size_t target = 0; target < plan_.targets.size(); ++target) {
        series_.targets[(row * series_.target_count) + target] = numbers[plan_.targets[target]];
      }
      if (plan_.label) series_.row_labels[row] = class_of(label, line, *plan_.label);
    }
    note_counter(plan_.channels[0]);
    return std::move(series_);
  }

 private:
  enum class Use : uint8_t { none, number, time, label };

  const CsvLine& last_line() const { return lines_[lines_.size() - 1]; }

  // One pass for the usual row, with no quotes, padding or grouped digits. False for any other.
  bool read_plain_row(std::string_view line, std::vector<float>& numbers,
                      std::string_view& label) const {
    const fast_float::parse_options options(fast_float::chars_format::general,
                                            dialect_.decimal_mark);
    if (dialect_.separator == dialect_.decimal_mark) return false;
    const char* at = line.data();
    const char* const end = at + line.size();
    for (size_t column = 0; column < width_; ++column) {
      if (column > 0) {
        if (at == end || *at != dialect_.separator) return false;
        ++at;
      }
      if (uses_[column] == Use::number) {
        double number = 0;
        const auto [stop, error] = fast_float::from_chars_advanced(at, end, number, options);
        if (error != std::errc() || !(std::abs(number) <= std::numeric_limits<float>::max()))
          return false;
        numbers[column] = static_cast<float>(number);
        at = stop;
        continue;
      }
      const std::string_view cell(at, std::find(at, end, dialect_.separator));
      if (cell.empty() || dialect_.separator == ' ' || cell.front() == '\'' ||
          cell.find('"') != std::string_view::npos ||
          (uses_[column] == Use::time && (cell.front() < '0' || cell.front() > '9'))) {
        return false;
      }
      if (uses_[column] == Use::label) label = trimmed(cell);
      at += cell.size();
    }
    return at == end;
  }

  void read_any_row(const CsvLine& line, std::vector<float>& numbers, std::string_view& label) {
    const Cells& cells = row_cells(line);
    for (size_t column = 0; column < width_; ++column) {
      if (uses_[column] == Use::time) check_time(line, cells, column);
      if (uses_[column] == Use::number) numbers[column] = value(line, cells, column);
      if (uses_[column] == Use::label) label = cells[column];
    }
  }

  uint32_t class_of(std::string_view cell, const CsvLine& line, size_t column) {
    const auto [entry, is_new] = classes_.try_emplace(cell, series_.labels.size());
    if (!is_new) return entry->second;
    const std::string where = fmt::format("{}:{}: {}", name_, line.number, column_name(column));
    if (cell.empty())
      reject("{} is empty; fill in the class, or name another dataset.label_column", where);
    const std::optional<double> number = dialect_.number(cell);
    std::string label = number ? numeric_label(*number, where) : std::string(cell);
    replace_all(label, "\u00A0", " ");
    replace_all(label, R"("")", R"(")");
    series_.labels.push_back(std::move(label));
    return entry->second;
  }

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
          name_, last_line().number, quote(last_line().text));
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

  bool is_full_row_of_text(size_t index) {
    return cells_of(lines_[index]).size() == width_ && numbers_in(cells_) == 0;
  }

  // Under a header, with nothing for the last columns.
  bool is_short_row_of_units(size_t index) {
    dialect_.split(lines_[index].text, cells_);
    return cells_.size() == width_ && cells_.back().empty() && is_full_row_of_text(index - 1);
  }

  // Returns the index of the first row of data. Of the lines above it, the header is the first of
  // the last run that has a full row of cells: the others of that run hold units.
  size_t find_header() {
    size_t first = 0;
    while (first < lines_.size() && !is_data(first)) ++first;
    if (first == lines_.size()) {
      reject("{}:{}: no row of numbers; check dataset.separator", name_, last_line().number);
    }
    size_t header = first;
    if (first >= 2 && is_short_row_of_units(first - 1)) --header;
    while (header > 0 && is_full_row_of_text(header - 1)) {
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
      for (std::string& name : header_) replace_all(name, R"("")", R"(")");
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

  bool is_left_out(size_t column, std::string_view cell) const {
    if (!dialect_.number(cell) && is_time_value(cell)) return true;
    if (header_.empty()) return false;
    const bool is_index = column == 0 && (header_[0].empty() || header_[0] == "Unnamed: 0");
    return is_index || is_bookkeeping(header_[column], config_);
  }

  void find_columns(const CsvLine& first_row, bool has_label) {
    std::vector<size_t> data_columns;
    std::vector<std::string> names;
    uses_.resize(width_, Use::none);
    const Cells& cells = row_cells(first_row);
    for (size_t column = 0; column < width_; ++column) {
      if (is_left_out(column, cells[column])) {
        series_.notes.push_back("left out " + column_name(column) + " as a time or an index");
        if (has_digit(cells[column]) || config_.task_type != "radar_classification")
          uses_[column] = Use::time;
        continue;
      }
      data_columns.push_back(column);
      if (!header_.empty()) names.push_back(header_[column]);
    }
    plan_ = plan_columns(config_, has_label, data_columns.size(), names, name_, series_);
    for (std::vector<size_t>* columns : {&plan_.channels, &plan_.targets}) {
      for (size_t& column : *columns) uses_[column = data_columns[column]] = Use::number;
    }
    if (plan_.label) uses_[*plan_.label = data_columns[*plan_.label]] = Use::label;
  }

  static bool has_digit(std::string_view cell) {
    return cell.find_first_of("0123456789") != std::string_view::npos;
  }

  // A spreadsheet's row of totals shows only in the word where its time should be.
  void check_time(const CsvLine& line, const Cells& cells, size_t column) const {
    if (cells[column].empty() || has_digit(cells[column])) return;
    reject("{}:{}: {} holds {}, which is not a time; remove the row if it is no measurement", name_,
           line.number, column_name(column), quote(cells[column]));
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
        "data_processing_feature_extraction.variables{}",
        name_, line.number, column_name(column), problem,
        plan_.label && !number && !cells[column].empty()
            ? "; if it is the class, name it in dataset.label_column"
            : "");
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
  Store<CsvLine> lines_;
  CsvDialect dialect_;
  size_t width_ = 0;
  std::vector<std::string> header_;
  std::vector<Use> uses_;
  ColumnPlan plan_;                                         // by the file's own columns
  std::unordered_map<std::string_view, uint32_t> classes_;  // by how they are written
  Cells cells_;
  Series series_;
};

}  // namespace

Series parse_csv(std::string_view text, const std::string& name, const Config& config,
                 bool has_label) {
  return Reader(text, name, config).read(has_label);
}

}  // namespace trainhost
