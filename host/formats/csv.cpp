#include "formats/csv.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <set>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "formats/cells.hpp"
#include "formats/column_names.hpp"
#include "formats/csv_structure.hpp"

namespace trainhost {
namespace {

// This needs no branch on the value, and no call.
bool is_whole(double number) {
  const double size = std::min(std::abs(number), 0x1p52);
  return (size + 0x1p52) - 0x1p52 == size;
}

// Reads each column as the type that the sample suggests, and then again as text if a cell is not.
class RowReader {
 public:
  RowReader(const CsvStructure& structure, const CsvDialect& dialect, const std::string& name,
            const FormatSettings& config)
      : structure_(structure),
        dialect_(dialect),
        config_(config),
        width_(std::max(structure.usual_width, structure.names.size())),
        indices_(width_),
        needs_text_(width_),
        row_(width_) {
    table_.name = name;
    table_.notes = structure.notes;
    table_.has_names = !structure.names.empty();
    table_.names_are_a_comment = structure.names_are_a_comment;
    table_.columns.resize(width_);
    check_size();
    for (size_t i = 0; i < width_; ++i) {
      Column& column = table_.columns[i];
      if (i < structure.names.size()) column.name = structure.names[i];
      column.decimal_mark = dialect.decimal_mark;
      const bool is_known = i < structure.types.size() && structure.types[i] != Type::empty;
      column.type = is_known ? structure.types[i] : Type::number;
      if (column.type == Type::text) {
        column.codes.reserve(structure.body.size());
      } else {
        column.numbers.reserve(structure.body.size());
      }
    }
    for (const CsvLine& line : structure.head) head_.insert(line.text);
  }

  Table read() {
    for (const CsvLine& line : structure_.body) {
      if (!read_plain_row(line.text) && !read_any_row(line)) continue;
      keep_row();
      table_.lines.push_back(line.number);
    }
    table_.rows = std::ssize(table_.lines);
    if (table_.rows == 0)
      reject("{}: there is no row of data; check dataset.separator", table_.name);
    if (std::ranges::count(needs_text_, true) > 0) read_again_as_text();
    for (size_t i = 0; i < width_; ++i) {
      Column& column = table_.columns[i];
      if (column.type == Type::text) column.texts = indices_[i].take_texts();
      for (std::string& text : column.texts) replace_all(text, R"("")", R"(")");
      infer_type(column, config_.missing_values);
    }
    check_header();
    while (table_.columns.size() > 1 && table_.columns.back().type == Type::empty &&
           table_.columns.back().name.empty())
      table_.columns.pop_back();
    return std::move(table_);
  }

 private:
  using Type = Column::Type;

  struct Cell {
    double number = 0;
    std::string_view text;
    bool is_number = false;
  };

  // Short rows under a very wide one must not take more memory than their text suggests.
  void check_size() const {
    const std::span<const CsvLine> body = structure_.body;
    const auto bytes = static_cast<double>(&body.back().text.back() - body.front().text.data());
    if (static_cast<double>(width_) * static_cast<double>(body.size()) < 1e6 + (8 * bytes)) return;
    reject("{}: its rows are far shorter than its {} columns; check dataset.separator", table_.name,
           width_);
  }

  // One pass for the usual row, whose numbers are plain and whose cells are all there. False for
  // any other.
  bool read_plain_row(std::string_view line) {
    const char separator = dialect_.separator;
    if (separator == dialect_.decimal_mark || dialect_.has_stamps || line[0] == '#') return false;
    const fast_float::parse_options options(fast_float::chars_format::general,
                                            dialect_.decimal_mark);
    const char* at = line.data();
    const char* end = at + line.size();
    if (dialect_.line_end != 0 && line.back() == dialect_.line_end) --end;
    const auto skip_spaces = [&] {
      while (at != end && *at == ' ') ++at;
    };
    for (size_t i = 0; i < width_; ++i) {
      if (i > 0) {
        if (at == end || *at != separator) return false;
        ++at;
      }
      skip_spaces();
      Cell& cell = row_[i];
      const char* const start = at;
      cell.is_number = table_.columns[i].type == Type::number && at != end && *at != separator;
      if (cell.is_number) {
        const auto [stop, error] = fast_float::from_chars_advanced(at, end, cell.number, options);
        if (error != std::errc()) return false;
        cell.text = {start, at = stop};
        continue;
      }
      std::string_view rest(at, end);
      cell.text = dialect_.take_cell(rest);
      at = rest.data();
    }
    skip_spaces();
    return at == end && (has_values_ || !head_.contains(line));
  }

  // False if the line is no row.
  bool read_any_row(const CsvLine& line) {
    dialect_.split(line.text, cells_);
    if (head_.contains(line.text)) {
      if (!starts_as_comment(line)) table_.restarts.push_back(std::ssize(table_.lines));
      return false;
    }
    const size_t present = cells_.size();
    size_t values = 0;
    size_t words = 0;
    for (size_t i = 0; i < width_; ++i) {
      Cell& cell = row_[i] = {0, i < present ? cells_[i] : ""};
      if (table_.columns[i].type == Type::number) {
        const std::optional<double> number = number_of(cell.text, dialect_.decimal_mark);
        cell = {number.value_or(0), cell.text, number.has_value()};
      }
      if (!structure_.holds_values(i) || (i == 0 && dialect_.has_stamps)) continue;
      if (cell.is_number || dialect_.is_value(cell.text)) {
        ++values;
      } else if (!is_missing_number(cell.text)) {
        ++words;
      }
    }
    while (cells_.size() > width_ && cells_.back().empty()) cells_.pop_back();
    const bool fits = cells_.size() >= structure_.least_width && cells_.size() <= width_;
    if (starts_as_comment(line)) {
      return table_.columns[0].type == Type::text && fits && words == 0 &&
             (values > 0 || (!has_values_ && !line.text.starts_with("# ")));
    }
    if (fits) {
      widest_ = std::max(widest_, present);
      return true;
    }
    if (std::ranges::all_of(cells_, &std::string_view::empty)) return false;
    if (has_values_ && values == 0) {
      note("skipped remarks between the rows");
      return false;
    }
    if (cells_.size() > width_ && words == 0 &&
        structure_.holds_values(structure_.least_width - 1) &&
        std::ranges::none_of(std::span(cells_).subspan(width_),
                             [&](std::string_view cell) { return dialect_.is_value(cell); })) {
      note("skipped remarks after the last column");
      return true;
    }
    reject("{}:{}: this row has {} cell{}, and the others {}; mend or remove it", table_.name,
           line.number, cells_.size(), cells_.size() == 1 ? "" : "s", structure_.usual_width);
  }

  void note(const std::string& text) {
    if (std::ranges::count(table_.notes, text) == 0) table_.notes.push_back(text);
  }

  void keep_row() {
    for (size_t i = 0; i < width_; ++i) {
      Column& column = table_.columns[i];
      const Cell& cell = row_[i];
      if (cell.is_number) {
        column.numbers.push_back(cell.number);
        if (is_whole(cell.number) && cell.text.size() > 1 && is_spelt_as_code(cell.text))
          needs_text_[i] = true;
      } else if (column.type == Type::text) {
        column.codes.push_back(indices_[i].code_of(cell.text));
      } else {
        const std::optional<Moment> moment =
            column.type == Type::time ? parse_time(cell.text) : std::nullopt;
        if (moment ? !column.admit(*moment) : !is_missing_text(cell.text)) needs_text_[i] = true;
        column.numbers.push_back(moment ? moment->seconds : std::nan(""));
      }
    }
  }

  void read_again_as_text() {
    std::vector<size_t> wanted;
    for (size_t i = 0; i < width_; ++i) {
      if (!needs_text_[i]) continue;
      wanted.push_back(i);
      Column& column = table_.columns[i];
      column.type = Type::text;
      column.numbers = {};
      column.form = TimeForm::number;
      column.order = DateOrder::no_matter;
    }
    const int64_t* next = table_.lines.begin();
    for (const CsvLine& line : structure_.body) {
      if (next == table_.lines.end() || line.number != *next) continue;
      ++next;
      dialect_.split(line.text, cells_);
      for (const size_t i : wanted)
        table_.columns[i].codes.push_back(indices_[i].code_of(i < cells_.size() ? cells_[i] : ""));
    }
  }

  // With more names than cells, any of the columns may be the one that is not there.
  void check_header() const {
    for (size_t i = widest_; i < width_; ++i) {
      const Column& column = table_.columns[i];
      if (column.type != Type::empty || is_remark_name(column.name)) continue;
      reject(
          "{}:{}: this header has {} names, but the rows have {} cells; mend it, or if it is a "
          "title, set dataset.header_row: none",
          table_.name, structure_.header_line, width_, widest_);
    }
  }

  const CsvStructure& structure_;
  const CsvDialect& dialect_;
  const FormatSettings& config_;
  size_t width_;
  size_t widest_ = structure_.usual_width;  // of the rows
  bool has_values_ = std::ranges::any_of(
      structure_.types, [](Type type) { return type == Type::number || type == Type::time; });
  Table table_;
  std::vector<TextIndex> indices_;
  std::vector<bool> needs_text_;
  std::set<std::string_view> head_;  // a logger that starts again writes these lines again
  std::vector<Cell> row_;
  Cells cells_;
};

}  // namespace

Table parse_csv(std::string_view text, const std::string& name, const FormatSettings& config) {
  const Store<CsvLine> all = split_lines(text);
  const std::span<const CsvLine> lines(
      std::ranges::upper_bound(all, config.skip_rows.value_or(0), {}, &CsvLine::number), all.end());
  if (lines.empty()) {
    reject("{}: the file has no rows; {}", name,
           all.empty() ? "remove it" : "lower dataset.skip_rows");
  }
  const CsvDialect dialect = detect_dialect(lines, name, config);
  const CsvStructure structure =
      find_structure(lines, !text.ends_with('\n'), dialect, name, config);
  return RowReader(structure, dialect, name, config).read();
}

}  // namespace trainhost
