#include "data/memory.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace trainhost {
namespace {

Column read_column(const NamedColumn& given, std::span<const std::string> missing_values) {
  Column column;
  column.name = canonical_text(decode_name(given.name));
  if (const auto* numbers = std::get_if<std::span<const double>>(&given.cells)) {
    column.type = Column::Type::number;
    column.numbers.append(*numbers);
  } else {
    column.type = Column::Type::text;
    TextIndex index;
    for (const std::string& text : std::get<std::span<const std::string>>(given.cells))
      column.codes.push_back(index.code_of(text));
    column.texts = index.take_texts();
  }
  infer_type(column, missing_values);
  return column;
}

Table read_table(const Columns& columns, std::span<const std::string> missing_values) {
  if (columns.size() > kMostColumns)
    reject("{}: has over {} columns; give a row for each time step", kMemoryName, kMostColumns);
  Table table;
  table.name = kMemoryName;
  table.has_names = true;
  for (const NamedColumn& given : columns) {
    const int64_t rows =
        std::visit([](const auto& cells) { return std::ssize(cells); }, given.cells);
    if (!table.columns.empty() && rows != table.rows) {
      reject("{}: the column {} has {} rows, and the first has {}; give all the same number",
             kMemoryName, quote(given.name), rows, table.rows);
    }
    table.rows = rows;
    table.columns.push_back(read_column(given, missing_values));
  }
  if (table.rows == 0) reject("{}: has no rows or no columns; give some", kMemoryName);
  return table;
}

}  // namespace

std::filesystem::path path_of(const Data& data) {
  const auto* path = std::get_if<std::filesystem::path>(&data);
  return path != nullptr ? *path : kInMemory;
}

FileContent read_memory(const Data& data, std::span<const std::string> missing_values) {
  FileContent content;
  if (const auto* columns = std::get_if<Columns>(&data)) {
    content.table = read_table(*columns, missing_values);
    return content;
  }
  const auto& [x, y] = std::get<Arrays>(data);
  content.arrays.emplace_back("x", std::make_unique<NpyArray>(x, "x"));
  if (y) content.arrays.emplace_back("y", std::make_unique<NpyArray>(*y, "y"));
  return content;
}

}  // namespace trainhost
