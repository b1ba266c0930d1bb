// How a CSV file writes its cells and numbers, and finding that out from the file.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/store.hpp"

namespace trainhost {

struct CsvLine {
  std::string_view text;
  int64_t number = 0;  // from 1
};

struct CsvDialect {
  char separator = ',';  // ' ' stands for any run of spaces and tabs
  char decimal_mark = '.';

  // Cells lose their outer spaces and quotes.
  void split(std::string_view line, std::vector<std::string_view>& cells) const;
  // Also reads grouped thousands, and a typeset minus sign.
  std::optional<double> number(std::string_view cell) const;
};

// The lines that are not blank, empty cells alone, or # comments.
Store<CsvLine> content_lines(std::string_view text);

// `separator` and `decimal_mark` are the config's values. Rejects a file that reads in two ways.
CsvDialect detect_dialect(std::span<const CsvLine> lines, const std::string& name,
                          const std::string& separator, const std::string& decimal_mark);

}  // namespace trainhost
