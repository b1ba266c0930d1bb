// How a CSV file writes its lines, cells and numbers, and finding that out from the file.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/store.hpp"
#include "config/settings.hpp"

namespace trainhost {

using Cells = std::vector<std::string_view>;

// A line of the file, with the lines that a quoted cell goes on over.
struct CsvLine {
  std::string_view text;
  int64_t number = 0;  // from 1
};

struct CsvDialect {
  char separator = ',';  // ' ' stands for any run of spaces and tabs
  char decimal_mark = '.';
  char line_end = 0;        // a mark after each row's last cell
  bool has_stamps = false;  // a terminal has put its time before each line

  // Cells lose their outer spaces and quotes.
  void split(std::string_view line, Cells& cells) const;
  // The cell that `rest` starts with. Leaves `rest` at its separator.
  std::string_view take_cell(std::string_view& rest) const;
  // A number, with any unit, or a time.
  bool is_value(std::string_view cell) const;
};

// The lines that are not blank.
Store<CsvLine> split_lines(std::string_view text);
// A spreadsheet's error values, such as #N/A, are cells and no comments.
bool starts_as_comment(const CsvLine& line);
// The lines that are not blank, empty cells alone, or comments.
Store<CsvLine> content_lines(std::string_view text);

// Lines that show the table's form: some from the file's second half, which is past any title.
std::vector<CsvLine> sample_lines(std::span<const CsvLine> lines);

// Rejects a file that reads in two ways.
CsvDialect detect_dialect(std::span<const CsvLine> lines, const std::string& name,
                          const FormatSettings& config);

}  // namespace trainhost
