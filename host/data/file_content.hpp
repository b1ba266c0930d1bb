// One file, through the reader of its format.
#pragma once

#include <optional>
#include <vector>

#include "data/reading.hpp"
#include "formats/table.hpp"

namespace trainhost {

// It has one of the three, or for a format that is read later none.
struct FileContent {
  std::optional<Table> table;
  std::vector<Series> samples;
  NamedArrays arrays;
  double rate = 0;  // of a sound that has kept its own
};

FileContent read_file_content(const DataFile& file, const DataSettings& config);

// Adds the rows of `more` below those of `table`, with missing cells for the columns that it lacks.
void append_rows(Table& table, const Table& more);

}  // namespace trainhost
