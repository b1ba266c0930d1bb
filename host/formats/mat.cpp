#include "formats/mat.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "formats/archive.hpp"

namespace trainhost {
namespace {

// Rows are along the longer side. 0 for what cannot be in a table.
int64_t rows_of(const modules::Matrix& matrix) {
  const bool has_values = !matrix.numbers.empty() || !matrix.texts.empty();
  return has_values && matrix.shape.size() == 2 ? std::ranges::max(matrix.shape) : 0;
}

void add_columns(const modules::Matrix& matrix, Table& table) {
  const int64_t count = std::ranges::min(matrix.shape);
  const bool is_upright = matrix.shape[0] == table.rows;
  for (int64_t i = 0; i < count; ++i) {
    Column& column = table.columns.emplace_back();
    column.name = count == 1 ? matrix.name : fmt::format("{}_{}", matrix.name, i + 1);
    column.type = matrix.texts.empty() ? Column::Type::number : Column::Type::text;
    TextIndex index;
    for (int64_t row = 0; row < table.rows; ++row) {
      if (matrix.texts.empty()) {
        column.numbers.push_back(
            matrix.numbers[is_upright ? (i * table.rows) + row : (row * count) + i]);
      } else {
        column.codes.push_back(index.code_of(matrix.texts[row]));
      }
    }
    if (!matrix.texts.empty()) column.texts = index.take_texts();
    infer_type(column, {});
  }
}

}  // namespace

std::vector<modules::Matrix> read_mat(const std::filesystem::path& file, const std::string& name) {
  static auto* const read = module_function<decltype(modules::trainhost_read_mat)>(
      "libtrainhost_mat.so", "trainhost_read_mat");
  std::vector<modules::Matrix> matrices;
  std::string failure;
  read(file, most_values_in(file), matrices, failure);
  if (!failure.empty())
    reject("{}: cannot be read as a MATLAB file ({}); save it again, or as CSV", name, failure);
  return matrices;
}

Table table_of(const std::vector<modules::Matrix>& matrices, const std::string& name) {
  Table table;
  table.name = name;
  for (const modules::Matrix& matrix : matrices) table.rows = std::max(table.rows, rows_of(matrix));
  if (table.rows < 2) {
    reject(
        "{}: has no vector or matrix of real numbers; save a table with table2array, and whole "
        "samples as x and y",
        name);
  }
  std::vector<std::string> others;
  for (const modules::Matrix& matrix : matrices) {
    if (rows_of(matrix) == table.rows) {
      table.has_names = !table.columns.empty();
      add_columns(matrix, table);
    } else if (rows_of(matrix) != 1) {
      others.push_back(matrix.name);
    }
  }
  if (!others.empty())
    table.notes.push_back(
        fmt::format("left out the variables {}, of another length or type", others));
  if (!table.has_names) {
    for (Column& column : table.columns) column.name.clear();
  }
  return table;
}

}  // namespace trainhost
