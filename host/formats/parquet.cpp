#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "formats/archive.hpp"
#include "formats/modules.hpp"
#include "formats/tables.hpp"

namespace trainhost {

Table read_parquet(const std::filesystem::path& file, const std::string& name,
                   const FormatSettings& config) {
  static auto* const read = module_function<decltype(modules::trainhost_read_parquet)>(
      "parquet/libtrainhost_parquet.so", "trainhost_read_parquet",
      "Parquet files need trainhost's parquet part: unpack its archive over the host's, or run "
      "`./dev build` in a checkout; with the wheel, give Python's trainhost.train a DataFrame");
  Table table;
  table.name = name;
  table.has_names = true;
  std::vector<TextIndex> indices;
  const modules::ColumnSink sink{
      [&](const std::string& own_name, bool is_text, TimeForm form) {
        Column& column = table.columns.emplace_back();
        column.name = canonical_text(decode_name(own_name));
        column.form = form;
        column.type = form == TimeForm::number ? Column::Type::number : Column::Type::time;
        if (is_text) column.type = Column::Type::text;
        indices.emplace_back();
      },
      [&](std::span<const double> numbers) { table.columns.back().numbers.append(numbers); },
      [&](std::string_view text) {
        table.columns.back().codes.push_back(indices.back().code_of(text));
      },
      [&](const std::string& own_name, const std::string& type) {
        table.notes.push_back(fmt::format("left out the column {}, whose cells are of type {}",
                                          quote(own_name), type));
      }};
  std::string failure;
  read(file, most_values_in(file), sink, failure);
  for (size_t i = 0; i < table.columns.size() && failure.empty(); ++i) {
    Column& column = table.columns[i];
    const auto rows = static_cast<int64_t>(column.numbers.size() + column.codes.size());
    if (i > 0 && rows != table.rows) failure = "its columns differ in length";
    table.rows = rows;
    if (column.type == Column::Type::text) column.texts = indices[i].take_texts();
    infer_type(column, config.missing_values);
  }
  if (!failure.empty())
    reject("{}: cannot be read as Parquet ({}); save it again, or as CSV", name, failure);
  if (table.rows == 0) reject("{}: the file has no rows of numbers or texts; remove it", name);
  return table;
}

}  // namespace trainhost
