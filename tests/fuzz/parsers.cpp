// Any input must be read into something whole, or be rejected as bad input.
#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <sstream>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text_file.hpp"
#include "config/config.hpp"
#include "formats/csv.hpp"
#include "formats/image.hpp"
#include "formats/labelled_series.hpp"
#include "formats/npy.hpp"
#include "formats/safetensors.hpp"
#include "formats/tables.hpp"
#include "model/model.hpp"
#include "model/rewriting.hpp"
#include "store/tensor_file.hpp"
#include "store/torch_model.hpp"

namespace trainhost {
namespace {

void expect(bool condition) {
  if (!condition) std::abort();
}

void check(const Series& series, size_t target_rows) {
  const auto is_finite = [](float value) { return std::isfinite(value); };
  expect(series.length > 0 && std::ssize(series.values) == series.channels * series.length);
  expect(series.targets.size() == target_rows * series.target_count);
  expect(std::ranges::all_of(series.values, is_finite) &&
         std::ranges::all_of(series.targets, is_finite));
}

void check(const Table& table) {
  expect(table.rows > 0 && !table.columns.empty());
  expect(table.lines.empty() || std::ssize(table.lines) == table.rows);
  for (const Column& column : table.columns) {
    expect(column.type == Column::Type::text || std::ssize(column.numbers) == table.rows);
    const Column spelt = as_texts(column);
    expect(std::ssize(spelt.codes) == table.rows &&
           std::ranges::max(spelt.codes) < spelt.texts.size());
  }
}

void check(const Image& image) {
  expect(image.channels == 1 || image.channels == 3);
  expect(!image.pixels.empty() && image.pixels.size() == image.index(0, image.height, 0));
}

Config config_of(const std::string& text) {
  static const std::filesystem::path file =
      std::filesystem::temp_directory_path() / fmt::format("trainhost-fuzz-{}.yaml", getpid());
  std::ofstream(file, std::ios::binary) << text;
  return load_config(file, {});
}

// The input's size picks the task, so that each is tried.
const Config& config_for(const std::string& bytes) {
  static const std::vector<Config> configs = [] {
    std::vector<Config> all;
    for (const char* task : {"classification", "regression", "anomaly_detection"}) {
      all.push_back(
          config_of(fmt::format("{{common: {{task_type: {}}}, dataset: {{input_data_path: x}}, "
                                "training: {{model_name: mlp}}}}",
                                task)));
    }
    return all;
  }();
  return configs[bytes.size() % configs.size()];
}

void csv(const std::string& bytes) {
  check(parse_csv(decode_text(bytes, "x"), "x", config_for(bytes)));
}

void other_tables(const std::string& bytes) {
  const std::string text = decode_text(bytes, "x");
  if (bytes.starts_with('{')) return check(parse_acquisition(text, "x"));
  if (bytes.starts_with('#')) return check(parse_tsf(text, "x"));
  const Table table = parse_arff(text, "x", config_for(bytes));
  check(table);
  if (table.columns.size() < 2) return;
  for (const Series& series : series_of_rows(table, config_for(bytes))) check(series, 1);
}

// The input is a workbook's parts with a form feed between them, since a zip's checksums would stop
// nearly every change.
void xlsx(const std::string& bytes) {
  static const std::filesystem::path file =
      std::filesystem::temp_directory_path() / fmt::format("trainhost-fuzz-{}.xlsx", getpid());
  const std::unique_ptr<archive, int (*)(archive*)> zip(archive_write_new(), archive_write_free);
  archive_write_set_format_zip(zip.get());
  archive_write_zip_set_compression_store(zip.get());
  archive_write_open_filename(zip.get(), file.c_str());
  std::istringstream parts(bytes);
  for (const char* name : {"xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/styles.xml",
                           "xl/sharedStrings.xml", "xl/s.xml"}) {
    std::string part;
    std::getline(parts, part, '\f');
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), name);
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    archive_entry_set_size(entry.get(), std::ssize(part));
    archive_write_header(zip.get(), entry.get());
    archive_write_data(zip.get(), part.data(), part.size());
  }
  archive_write_close(zip.get());
  check(read_xlsx(file, "x", config_for(bytes)));
}

void yaml(const std::string& bytes) {
  const Config config = config_of(bytes);
  if (!config.layers) return;
  const std::array<sdk::Shape, 3> shapes{{{7}, {3, 16}, {2, 8, 9}}};
  const Model model = build_model(*config.layers, shapes.at(bytes.size() % 3), 4, config);
  for (const sdk::Value& value : model.program.values) expect(sdk::element_count(value.shape) > 0);
}

void series_lines(const std::string& bytes) {
  const auto parse = bytes.starts_with('@') ? parse_ts : parse_ucr;
  for (const Series& series : parse(decode_text(bytes, "x"), "x", config_for(bytes)))
    check(series, 1);
}

void npy(const std::string& bytes) {
  const NpyArray array(Store<char>(bytes), "x");
  if (array.holds_text() && std::ranges::count(array.shape(), 0) == 0) array.text(0);
  check(npy_table(array, "x"));
}

void images(const std::string& bytes) {
  if (bytes.starts_with("BM")) {
    check(decode_bmp(bytes, "x"));
  } else if (bytes.size() > 3 && bytes[3] == 1) {
    expect(parse_idx_labels(bytes, "x").size() + 8 == bytes.size());
  } else {
    const IdxImages images = parse_idx_images(bytes, "x");
    for (size_t i = 0; i < images.count; ++i) check(images[i]);
  }
}

void safetensors(const std::string& bytes) {
  for (const auto& [name, tensor] : parse_safetensors(bytes, "x").tensors) {
    expect(tensor.floats().value_or(std::vector<float>()).size() * 2 < bytes.size());
  }
}

// The input is the graph alone, since a checksum would stop nearly every change.
void torch_model(const std::string& bytes) {
  static const std::vector<float> ones(32, 1);
  TensorFile file;
  file.metadata = {{kModelFormatKey, kModelFormat}, {kModelGraphKey, bytes}};
  for (const sdk::Shape& shape : {sdk::Shape{}, {4}, {4, 4}, {4, 4, 2}}) {
    file.tensors[fmt::format("w{}", shape.size())] = {
        sdk::kFloat32,
        shape,
        {reinterpret_cast<const char*>(ones.data()), byte_size(sdk::kFloat32, shape)}};
  }
  const sdk::Program program = raised(parse_torch_model(file, "x").network.program);
  for (const sdk::Value& value : program.values) expect(sdk::element_count(value.shape) > 0);
}

}  // namespace
}  // namespace trainhost

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace trainhost;
  static const auto parse = [] {
    trainhost::logger().set_level(spdlog::level::off);
    const std::map<std::string, void (*)(const std::string&)> parsers{
        {"csv", csv},
        {"yaml", yaml},
        {"series_lines", series_lines},
        {"npy", npy},
        {"other_tables", other_tables},
        {"xlsx", xlsx},
        {"images", images},
        {"safetensors", safetensors},
        {"torch_model", torch_model}};
    return parsers.at(std::string(sdk::text_of(std::getenv("TRAINHOST_FUZZ"))));
  }();
  try {
    parse({reinterpret_cast<const char*>(data), size});
  } catch (const Failure& failure) {
    expect(failure.code() == ExitCode::bad_input);
  }
  return 0;
}
