#include "data/file_content.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "data/memory.hpp"
#include "formats/column_names.hpp"
#include "formats/csv.hpp"
#include "formats/labelled_series.hpp"
#include "formats/mat.hpp"
#include "formats/sound.hpp"
#include "formats/tables.hpp"

namespace trainhost {
namespace {

// A column called date may hold 20240131.
void read_compact_dates(Table& table) {
  for (Column& column : table.columns) {
    const auto is_date = [](double number) { return std::isnan(number) || compact_date(number); };
    if (column.type != Column::Type::number || !std::ranges::all_of(column.numbers, is_date) ||
        !hints_at_time(column.name))
      continue;
    for (double& number : column.numbers) number = compact_date(number).value_or(number);
    column.type = Column::Type::time;
    column.form = TimeForm::date;
  }
}

Table array_table(const DataFile& file, const DataSettings& config) {
  Table table = npy_table({store_bytes(file.path), file.name}, file.name);
  for (Column& column : table.columns) infer_type(column, config.missing_values);
  if (config.dialect.first_array_column_is_time && table.columns.size() > 1) {
    table.columns.erase(table.columns.begin());
    table.notes.emplace_back("left out column 0 as a time, as ModelZoo does");
  }
  return table;
}

// The archives of series name their files so, and nest a series' channels in one attribute.
bool holds_whole_series(const Table& table, const DataFile& file, const DataSettings& config) {
  if (config.format == "table" || table.columns.size() < 2) return false;
  const std::string stem = file.path.stem().string();
  const std::vector<std::string>& texts = table.columns[0].texts;
  const bool is_nested = table.columns.size() == 2 && texts.size() > 1 &&
                         std::ranges::count(texts[1], ',') > 0 &&
                         texts[1].find_first_not_of("0123456789+-.,eE?Nna \n") == std::string::npos;
  const bool are_numbers =
      std::ranges::count(std::span(table.columns).first(table.columns.size() - 1),
                         Column::Type::text, &Column::type) == 0;
  return is_nested || (are_numbers && (config.format == "ucr" || stem.ends_with("_TRAIN") ||
                                       stem.ends_with("_TEST")));
}

FileContent sound_content(const DataFile& file, const DataSettings& config) {
  // At 1, the config says nothing of the rate.
  const bool resamples = config.resampling != "plain" && config.sampling_rate != 1;
  Sound sound = read_sound(file.path, file.name,
                           resamples ? std::optional(config.sampling_rate) : std::nullopt);
  FileContent content;
  content.samples.push_back(std::move(sound.series));
  content.rate = sound.rate;
  return content;
}

}  // namespace

FileContent read_file_content(const DataFile& file, const DataSettings& config) {
  const auto text = [&] { return store_text_file(file.path, file.name, config.encoding); };
  FileContent content;
  switch (file.format) {
    case Format::table:
      content.table = parse_csv(view_of(text()), file.name, config);
      break;
    case Format::npy:
      content.table = array_table(file, config);
      break;
    case Format::parquet:
      content.table = read_parquet(file.path, file.name, config);
      break;
    case Format::xlsx:
      content.table = read_xlsx(file.path, file.name, config);
      break;
    case Format::mat: {
      const std::vector<modules::Matrix> matrices = read_mat(file.path, file.name);
      content.arrays = sample_arrays(matrices);
      if (content.arrays.empty()) content.table = table_of(matrices, file.name);
      break;
    }
    case Format::arff:
      if (Table table = parse_arff(view_of(text()), file.name, config);
          holds_whole_series(table, file, config)) {
        content.samples = series_of_rows(table, config);
      } else {
        content.table = std::move(table);
      }
      break;
    case Format::tsf:
      content.table = parse_tsf(view_of(text()), file.name);
      break;
    case Format::acquisition:
      content.table = parse_acquisition(view_of(text()), file.name);
      break;
    case Format::ts:
      content.samples = parse_ts(view_of(text()), file.name, config);
      break;
    case Format::ucr:
      content.samples = parse_ucr(view_of(text()), file.name, config);
      break;
    case Format::npz:
      content.arrays = read_npz(file);
      break;
    case Format::memory:
      content = read_memory(*config.memory, config.missing_values);
      break;
    case Format::sound:
      return sound_content(file, config);
    case Format::pickle:
      reject(
          "{}: a pickle can run any code, so it is not read; if you trust it, convert it with "
          "pandas.read_pickle(file).to_csv(\"data.csv\", index=False)",
          file.name);
    default:
      break;
  }
  if (!content.table) return content;
  if (config.header_row == -1) content.table->has_names = false;
  for (Column& column : content.table->columns) {
    if (!content.table->has_names) column.name.clear();
  }
  if (config.infers()) read_compact_dates(*content.table);
  return content;
}

void append_rows(Table& table, const Table& more) {
  if (!table.has_names || !more.has_names)
    reject("{}: its columns are matched by name, so it and {} need headers", more.name, table.name);
  for (Column& column : table.columns) {
    const auto other = std::ranges::find(more.columns, lowercase(column.name),
                                         [](const Column& each) { return lowercase(each.name); });
    if (other != more.columns.end() &&
        (column.type == Column::Type::text || other->type == Column::Type::text ||
         !column.codes.empty())) {
      column = as_texts(column);
      const Column added = as_texts(*other);
      TextIndex index;
      for (const std::string& text : column.texts) index.code_of(text);
      for (const uint32_t code : added.codes)
        column.codes.push_back(index.code_of(added.texts[code]));
      column.texts = index.take_texts();
      infer_type(column, {});
      continue;
    }
    if (!column.codes.empty()) column.codes.resize(table.rows + more.rows);
    if (column.type == Column::Type::text) continue;
    for (int64_t row = 0; row < more.rows; ++row)
      column.numbers.push_back(other == more.columns.end() ? std::nan("") : other->numbers[row]);
  }
  for (int64_t row = 0; row < more.rows && !table.lines.empty(); ++row)
    table.lines.push_back(table.lines[table.lines.size() - 1] + 1);
  table.rows += more.rows;
}

}  // namespace trainhost
