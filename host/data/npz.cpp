// An .npz file with the samples in x and their labels in y.
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <memory>

#include "data/corpus.hpp"
#include "data/csv_columns.hpp"
#include "data/npy.hpp"
#include "failure.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

class Archive {
 public:
  explicit Archive(const std::filesystem::path& file) : name_(file.string()) {
    int code = 0;
    zip_.reset(zip_open(name_.c_str(), ZIP_RDONLY, &code));
    if (!zip_) {
      zip_error_t error;
      zip_error_init_with_code(&error, code);
      const std::string reason = zip_error_strerror(&error);
      zip_error_fini(&error);
      reject("{}: cannot be opened ({}); save it with numpy.savez(file, x=x, y=y)", name_, reason);
    }
    for (zip_int64_t i = 0; i < zip_get_num_entries(zip_.get(), 0); ++i) {
      arrays_.push_back(std::filesystem::path(sdk::text_of(zip_get_name(zip_.get(), i, 0))).stem());
    }
  }

  const std::vector<std::string>& arrays() const { return arrays_; }

  NpyArray read(const std::string& array) const {
    auto found = std::ranges::find(arrays_, array);
    if (found == arrays_.end()) found = std::ranges::find(arrays_, array, lowercase);
    if (found == arrays_.end()) {
      reject("{}: has no array {}, only {}; save it with numpy.savez(file, x=x, y=y)", name_, array,
             arrays_);
    }
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(
        zip_fopen_index(zip_.get(), found - arrays_.begin(), 0), zip_fclose);
    std::string bytes;
    std::array<char, 65536> chunk;
    zip_int64_t count = -1;
    while (entry && (count = zip_fread(entry.get(), chunk.data(), chunk.size())) > 0) {
      bytes.append(chunk.data(), count);
    }
    if (count < 0) {
      reject("{}: array {} is damaged ({}); save it again", name_, array,
             entry ? zip_file_strerror(entry.get()) : zip_strerror(zip_.get()));
    }
    return {std::move(bytes), fmt::format("{} {}", name_, array)};
  }

 private:
  std::string name_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, zip_discard};
  std::vector<std::string> arrays_;
};

// Numbers sort by value and text by its bytes.
void read_labels(const NpyArray& y, Corpus& corpus) {
  using Label = std::pair<double, std::string>;
  const auto label_of = [&](int64_t row) -> Label {
    if (y.holds_text()) return {0, y.text(row)};
    const double number = y.number(row);
    if (!std::isfinite(number) || number != std::floor(number)) {
      reject("{}: y[{}] is {}, but a class is a whole number or text", corpus.sources[0], row,
             number);
    }
    return {number, fmt::format("{:.0f}", number + 0.0)};
  };
  std::map<Label, int64_t> classes;
  for (const Recording& recording : corpus.recordings) classes[label_of(recording.row)] = 0;
  for (auto& [label, index] : classes) {
    index = std::ssize(corpus.labels);
    corpus.labels.push_back(label.second);
  }
  for (Recording& recording : corpus.recordings)
    recording.label = classes.at(label_of(recording.row));
}

void check_shapes(const NpyArray& x, const NpyArray& y, const std::string& name) {
  const sdk::Shape& shape = x.shape();
  if (x.holds_text()) reject("{}: x holds text; convert it with .astype(\"float32\")", name);
  if (shape.size() < 2 || shape.size() > 4 || std::ranges::count(shape, 0) > 0) {
    reject(
        "{}: x has shape {}; expected [samples, features], [samples, channels, length] or "
        "[samples, channels, height, width]",
        name, sdk::describe(shape));
  }
  if (y.shape() != sdk::Shape{shape[0]} && y.shape() != sdk::Shape{shape[0], 1}) {
    reject(
        "{}: y has shape {}; expected [{}], a class for each sample of x (for one-hot rows, save "
        "y.argmax(1))",
        name, sdk::describe(y.shape()), shape[0]);
  }
}

}  // namespace

Corpus read_npz(const std::filesystem::path& file, const Config& config) {
  const std::string name = file.string();
  const Archive archive(file);
  const NpyArray x = archive.read("x");
  const NpyArray y = archive.read("y");
  check_shapes(x, y, name);
  if (archive.arrays().size() > 2) {
    spdlog::warn("{}: of the arrays {}, only x and y are used", name, archive.arrays());
  }

  const sdk::Shape& shape = x.shape();
  const int64_t length = sdk::element_count(std::span(shape).subspan(2));
  const std::vector<size_t> channels = choose_columns(config.variables, shape[1], {}, name);
  Corpus corpus;
  corpus.sources = {name};
  corpus.channels = std::ssize(channels);
  if (shape.size() != 3) {
    corpus.fixed_shape.assign(shape.begin() + 1, shape.end());
    corpus.fixed_shape[0] = corpus.channels;
  }
  corpus.values.reserve(shape[0] * corpus.channels * length);
  for (int64_t row = 0; row < shape[0]; ++row) {
    corpus.recordings.push_back({corpus.values.size(), length, 0, 0, row});
    for (const size_t channel : channels) {
      const int64_t start = ((row * shape[1]) + static_cast<int64_t>(channel)) * length;
      for (int64_t i = 0; i < length; ++i) {
        const double value = x.number(start + i);
        if (!(std::abs(value) <= std::numeric_limits<float>::max())) {
          reject(
              "{}: x[{}, {}] holds {}, which is not a finite 32-bit number; correct it, or "
              "remove the sample",
              name, row, channel, value);
        }
        corpus.values.push_back(static_cast<float>(value));
      }
    }
  }
  read_labels(y, corpus);
  return corpus;
}

}  // namespace trainhost
