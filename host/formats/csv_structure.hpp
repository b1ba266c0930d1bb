// Where the table is in a text file, among what loggers and people write around it. It is found by
// the form of its rows alone.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/csv_dialect.hpp"
#include "formats/table.hpp"

namespace trainhost {

struct CsvStructure {
  // The type of each column, judged by a sample of rows. `empty` means that the sample does not
  // tell.
  std::vector<Column::Type> types;
  size_t usual_width = 0;  // the header may be wider
  size_t least_width = 0;  // a row may end before the columns that are mostly empty
  std::span<const CsvLine> head;
  std::span<const CsvLine> body;
  std::vector<std::string> names;  // none without a header
  int64_t header_line = 0;
  bool names_are_a_comment = false;
  std::vector<std::string> notes;

  bool holds_values(size_t column) const {
    return column < types.size() &&
           (types[column] == Column::Type::number || types[column] == Column::Type::time);
  }
};

// `is_cut` says that the last line has no end. `name` is for messages.
CsvStructure find_structure(std::span<const CsvLine> lines, bool is_cut, const CsvDialect& dialect,
                            const std::string& name, const FormatSettings& config);

}  // namespace trainhost
