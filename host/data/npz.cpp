// An .npz file with the samples in x, and their labels or targets in y.
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "data/reading.hpp"
#include "failure.hpp"
#include "formats/archive.hpp"
#include "formats/csv_columns.hpp"
#include "formats/npy.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

std::map<std::string, NpyArray> read_arrays(const DataFile& file, bool needs_y) {
  std::map<std::string, NpyArray> arrays;
  std::vector<std::string> names;
  ArchiveReader reader(file.path);
  while (const std::optional<ArchiveReader::Entry> entry = reader.next()) {
    names.push_back(std::filesystem::path(entry->name).stem().string());
    const std::string name = lowercase(names.back());
    if (name != "x" && name != "y") continue;
    Store<char> bytes;
    reader.read([&](std::string_view piece) { bytes.append(piece); });
    arrays.try_emplace(name, std::move(bytes), fmt::format("{} {}", file.name, name));
  }
  if (!arrays.contains("x") || (needs_y && !arrays.contains("y"))) {
    reject("{}: has no array {}, only {}; save it with numpy.savez(file, x=x, y=y)", file.name,
           arrays.contains("x") ? "y" : "x", names);
  }
  if (names.size() > arrays.size()) {
    spdlog::warn("{}: of the arrays {}, only x and y are used", file.name, names);
  }
  return arrays;
}

void check_x(const NpyArray& x, const std::string& name) {
  const sdk::Shape& shape = x.shape();
  if (x.holds_text()) reject("{}: x holds text; convert it with .astype(\"float32\")", name);
  if (shape.size() < 2 || shape.size() > 4 || std::ranges::count(shape, 0) > 0) {
    reject(
        "{}: x has shape {}; expected [samples, features], [samples, channels, length] or "
        "[samples, channels, height, width]",
        name, sdk::describe(shape));
  }
}

void check_y(const NpyArray& y, int64_t samples, bool has_targets, const std::string& name) {
  const sdk::Shape& shape = y.shape();
  if (has_targets) {
    if (!y.holds_text() && !shape.empty() && shape.size() < 3 && shape[0] == samples &&
        shape.back() > 0)
      return;
    reject("{}: y has shape {}; expected numbers as [{}] or [{}, targets]", name,
           sdk::describe(shape), samples, samples);
  }
  if (shape != sdk::Shape{samples} && shape != sdk::Shape{samples, 1}) {
    reject(
        "{}: y has shape {}; expected [{}], a class for each sample of x (for one-hot rows, save "
        "y.argmax(1))",
        name, sdk::describe(shape), samples);
  }
}

void add_answer(const NpyArray& y, int64_t row, bool has_targets, const std::string& name,
                Series& sample) {
  const auto place = [&] { return fmt::format("{}: y[{}]", name, row); };
  if (!has_targets) {
    sample.labels = {y.holds_text() ? y.text(row) : numeric_label(y.number(row), place())};
    return;
  }
  sample.target_count = y.shape().size() == 2 ? y.shape()[1] : 1;
  for (int64_t i = 0; i < sample.target_count; ++i) {
    sample.targets.push_back(checked_float(y.number((row * sample.target_count) + i), place));
  }
}

}  // namespace

void read_npz(const DataFile& file, const Config& config, CorpusBuilder& builder) {
  const bool has_targets = config.task == Task::regression || config.task == Task::forecasting;
  const auto arrays = read_arrays(file, !file.label && config.task != Task::anomaly_detection);
  const NpyArray& x = arrays.at("x");
  const NpyArray* y = arrays.contains("y") && !config.predicts ? &arrays.at("y") : nullptr;
  check_x(x, file.name);
  const sdk::Shape& shape = x.shape();
  if (y != nullptr) check_y(*y, shape[0], has_targets, file.name);

  const std::vector<size_t> channels =
      choose_columns(config.variables, shape[1], {}, file.name, feature_key("variables"));
  sdk::Shape fixed_shape;
  if (shape.size() != 3) {
    fixed_shape.assign(shape.begin() + 1, shape.end());
    fixed_shape[0] = std::ssize(channels);
  }
  const int64_t length = sdk::element_count(std::span(shape).subspan(2));
  Store<float>& values = builder.corpus().values;
  if (values.empty()) values.reserve(shape[0] * channels.size() * length);
  for (int64_t row = 0; row < shape[0]; ++row) {
    Series sample;
    sample.channels = std::ssize(channels);
    sample.length = length;
    sample.values.reserve(channels.size() * length);
    for (const size_t channel : channels) {
      const int64_t start = ((row * shape[1]) + static_cast<int64_t>(channel)) * length;
      const auto place = [&] { return fmt::format("{}: x[{}, {}]", file.name, row, channel); };
      for (int64_t i = 0; i < length; ++i)
        sample.values.push_back(checked_float(x.number(start + i), place));
    }
    if (y != nullptr) add_answer(*y, row, has_targets, file.name, sample);
    builder.add_sample(std::move(sample), row, fixed_shape);
  }
}

}  // namespace trainhost
