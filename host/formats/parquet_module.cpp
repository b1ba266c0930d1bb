// libtrainhost_parquet: Parquet files, through Apache Arrow.
#include <arrow/api.h>
#include <arrow/compute/cast.h>
#include <arrow/io/file.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>

#include <cmath>

#include "formats/modules.hpp"

namespace trainhost::modules {
namespace {

using Type = arrow::Type;
using Chunks = std::shared_ptr<arrow::ChunkedArray>;

template <class Value>
Value checked(arrow::Result<Value> result) {
  PARQUET_THROW_NOT_OK(result.status());
  return std::move(result).ValueUnsafe();
}

Chunks cast(const Chunks& column, const std::shared_ptr<arrow::DataType>& type) {
  return checked(arrow::compute::Cast(column, arrow::compute::CastOptions::Unsafe(type)))
      .chunked_array();
}

std::vector<double> numbers_of(const Chunks& column, double per_unit = 1) {
  std::vector<double> numbers;
  numbers.reserve(column->length());
  const Chunks reals = cast(column, arrow::float64());
  for (const auto& chunk : reals->chunks()) {
    for (const std::optional<double> value : static_cast<const arrow::DoubleArray&>(*chunk))
      numbers.push_back(value.value_or(std::nan("")) / per_unit);
  }
  return numbers;
}

void add_texts(const std::string& name, const Chunks& column, const ColumnSink& sink) {
  sink.start(name, true, TimeForm::number);
  const Chunks texts = cast(column, arrow::large_utf8());
  for (const auto& chunk : texts->chunks()) {
    for (const auto text : static_cast<const arrow::LargeStringArray&>(*chunk))
      sink.add_text(text.value_or(""));
  }
}

void add_times(const std::string& name, const Chunks& column, const ColumnSink& sink) {
  const arrow::DataType& type = *column->type();
  const bool is_clock = type.id() == Type::TIME32 || type.id() == Type::TIME64;
  const bool has_zone = type.id() == Type::TIMESTAMP &&
                        !static_cast<const arrow::TimestampType&>(type).timezone().empty();
  const Chunks micros =
      cast(column, is_clock ? arrow::time64(arrow::TimeUnit::MICRO)
                            : arrow::timestamp(arrow::TimeUnit::MICRO, has_zone ? "UTC" : ""));
  const std::vector<double> seconds = numbers_of(cast(micros, arrow::int64()), 1e6);
  const bool has_hours = std::ranges::any_of(
      seconds, [](double time) { return std::abs(std::fmod(time, kSecondsInDay)) > 0; });
  const TimeForm dated = has_hours ? TimeForm::date_time : TimeForm::date;
  sink.start(name, false, is_clock ? TimeForm::clock : (has_zone ? TimeForm::utc : dated));
  sink.add_numbers(seconds);
}

void add_column(const std::string& name, Chunks column, const ColumnSink& sink) {
  if (column->type()->id() == Type::DICTIONARY)
    column = cast(column, static_cast<const arrow::DictionaryType&>(*column->type()).value_type());
  const Type::type type = column->type()->id();
  if (arrow::is_base_binary_like(type) || type == Type::STRING_VIEW || type == Type::BOOL)
    return add_texts(name, column, sink);
  if (type == Type::TIMESTAMP || type == Type::DATE32 || type == Type::DATE64 ||
      type == Type::TIME32 || type == Type::TIME64)
    return add_times(name, column, sink);
  std::vector<double> numbers;
  if (type == Type::DURATION) {
    const Chunks micros = cast(column, arrow::duration(arrow::TimeUnit::MICRO));
    numbers = numbers_of(cast(micros, arrow::int64()), 1e6);
  } else if (arrow::is_numeric(type) || arrow::is_decimal(type) || type == Type::NA) {
    numbers = numbers_of(column);
  } else {
    return sink.leave_out(name, column->type()->name());
  }
  // A double would make two long identifiers one.
  if (arrow::is_integer(type) &&
      std::ranges::any_of(numbers, [](double number) { return std::abs(number) >= 0x1p53; }))
    return add_texts(name, column, sink);
  sink.start(name, false, TimeForm::number);
  sink.add_numbers(numbers);
}

}  // namespace

void trainhost_read_parquet(const std::string& path, uint64_t most_values, const ColumnSink& sink,
                            std::string& failure) try {
  // Arrow's own pool would reserve a gigabyte of addresses.
  arrow::MemoryPool* const pool = arrow::system_memory_pool();
  parquet::ArrowReaderProperties properties;
  properties.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  PARQUET_THROW_NOT_OK(builder.Open(checked(arrow::io::ReadableFile::Open(path, pool)),
                                    parquet::ReaderProperties(pool)));
  const auto reader = checked(builder.memory_pool(pool)->properties(properties)->Build());
  const std::shared_ptr<parquet::FileMetaData> facts = reader->parquet_reader()->metadata();
  double values = 0;
  for (int group = 0; group < facts->num_row_groups(); ++group) {
    const auto own = facts->RowGroup(group);
    values += std::max(static_cast<double>(own->num_rows()) * own->num_columns(),
                       static_cast<double>(own->total_byte_size()) / 8);
  }
  if (values > static_cast<double>(most_values)) {
    failure = "it expands to over " + std::to_string(most_values) + " values";
    return;
  }
  std::shared_ptr<arrow::Schema> schema;
  PARQUET_THROW_NOT_OK(reader->GetSchema(&schema));
  for (int i = 0; i < schema->num_fields(); ++i) {
    Chunks column;
    PARQUET_THROW_NOT_OK(reader->ReadColumn(i, &column));
    const std::string& name = schema->field(i)->name();
    add_column(name.starts_with("__index_level_") ? "" : name, std::move(column), sink);
  }
} catch (const parquet::ParquetException& error) {
  failure = error.what();
}

}  // namespace trainhost::modules
