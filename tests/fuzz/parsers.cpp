// Any input must be read into something whole, or be rejected as bad input.
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>

#include "failure.hpp"
#include "formats/csv.hpp"
#include "formats/image.hpp"
#include "formats/labelled_series.hpp"
#include "formats/npy.hpp"
#include "formats/safetensors.hpp"
#include "formats/wav.hpp"
#include "model/model.hpp"
#include "text/text_file.hpp"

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
  const Series series =
      parse_csv(decode_text(bytes, "x"), "x", config_for(bytes), bytes.size() % 2 == 0);
  check(series, series.length);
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
  const Series series = npy_series(array, "x", config_for(bytes), false);
  check(series, series.length);
}

void wav(const std::string& bytes) {
  check(parse_wav(bytes, "x").series, 0);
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

}  // namespace
}  // namespace trainhost

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace trainhost;
  static const auto parse = [] {
    spdlog::set_level(spdlog::level::off);
    const std::map<std::string, void (*)(const std::string&)> parsers{
        {"csv", csv}, {"yaml", yaml},     {"series_lines", series_lines}, {"npy", npy},
        {"wav", wav}, {"images", images}, {"safetensors", safetensors}};
    return parsers.at(std::string(sdk::text_of(std::getenv("TRAINHOST_FUZZ"))));
  }();
  try {
    parse({reinterpret_cast<const char*>(data), size});
  } catch (const Failure& failure) {
    expect(failure.code() == ExitCode::bad_input);
  }
  return 0;
}
