// The arrays of an .npz or .mat file: the samples in x, and their labels or targets in y.
#include <fmt/ranges.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/array_labels.hpp"
#include "data/reading.hpp"
#include "formats/archive.hpp"
#include "formats/column_choice.hpp"
#include "formats/npy.hpp"

namespace trainhost {
namespace {

// What an array's name says of it: "x", "y_test", "train_labels".
struct ArrayName {
  char letter = 0;  // x, y or neither
  Place place = Place::open;
};

ArrayName read_array_name(const std::string& name) {
  static const std::map<std::string, char> letters{
      {"x", 'x'}, {"data", 'x'},  {"images", 'x'}, {"features", 'x'}, {"inputs", 'x'},
      {"y", 'y'}, {"label", 'y'}, {"labels", 'y'}, {"target", 'y'},   {"targets", 'y'}};
  const std::string word = lowercase(name);
  for (const auto& [start, letter] : letters) {
    if (word == start) return {letter};
    if (!word.starts_with(start) && !word.ends_with(start)) continue;
    std::string rest = word.starts_with(start) ? word.substr(start.size())
                                               : word.substr(0, word.size() - start.size());
    std::erase(rest, '_');
    if (place_called(rest) != Place::open) return {letter, place_called(rest)};
  }
  return {};
}

struct ArrayPair {
  std::string name;  // of x
  const NpyArray* x = nullptr;
  const NpyArray* y = nullptr;
};

// Plain x and y go before any others.
std::map<Place, ArrayPair> pair_arrays(const NamedArrays& arrays) {
  std::map<Place, ArrayPair> pairs;
  for (const auto& [name, array] : arrays) {
    const ArrayName read = read_array_name(name);
    if (read.letter == 0) continue;
    ArrayPair& pair = pairs[read.place];
    const NpyArray*& own = read.letter == 'x' ? pair.x : pair.y;
    if (own != nullptr && name.size() > 1) continue;
    own = array.get();
    if (read.letter == 'x') pair.name = name;
  }
  std::erase_if(pairs, [](const auto& entry) { return entry.second.x == nullptr; });
  if (pairs.contains(Place::open) && pairs.at(Place::open).y != nullptr)
    std::erase_if(pairs, [](const auto& entry) { return entry.first != Place::open; });
  return pairs;
}

// Then it does not matter which axis has the channels.
bool reaches_model_as_given(const DataSettings& config) {
  const bool is_unscaled = config.is_open("dataset.normalize") || config.normalize == "none";
  return config.has_own_model && is_unscaled && !config.perturbs && !config.augmenters &&
         !is_given(config.variables) && !config.windowed() && config.feat_ext_transform.empty();
}

void choose_channels_axis(const sdk::Shape& shape, const std::string& name, DataSettings& config) {
  const std::string key = "dataset.channels_last";
  if (!config.is_open(key) || shape.size() < 3) return;
  const int64_t first = shape[1];
  const int64_t last = shape.back();
  const bool is_last = shape.size() == 4 ? last <= 4 && first > 4
                                         : shape.size() == 3 && last <= 32 && first >= 4 * last;
  if (config.infers() && shape.size() == 3 && !is_last && first > last && first > 3 &&
      !reaches_model_as_given(config)) {
    config.reject(key,
                  fmt::format("{} has shape {}, which could be {} channels of length {} or the "
                              "other way round; write false or true",
                              name, sdk::describe(shape), first, last));
  }
  config.choose(key, config.infers() && is_last ? "true" : "false");
}

void check_x(const NpyArray& x, const std::string& name, const DataSettings& config) {
  const sdk::Shape& shape = x.shape();
  if (x.holds_text()) reject("{}: x holds text; convert it with .astype(\"float32\")", name);
  const bool has_too_many = shape.size() > 4 && !config.has_own_model;
  if (shape.size() < 2 || has_too_many || std::ranges::count(shape, 0) > 0) {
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
        "y.argmax(1)); for [samples, labels] set common.task_type: multilabel_classification, and "
        "for [samples, steps] sequence_labeling",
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

// Keeps the truth for `predict`, where answers of any other form are passed over.
void add_truth(const NpyArray& y, int64_t row, int64_t samples, const Task& task, Series& sample) {
  if (y.shape().empty() || y.shape().size() > 2 || y.shape()[0] != samples) return;
  const int64_t width = y.shape().size() == 2 ? y.shape()[1] : 1;
  if (!task.regresses() && !task.labels_steps() && width == 1)
    sample.labels = {y.holds_text() ? y.text(row) : fmt::format("{}", y.number(row))};
  for (int64_t i = 0; task.regresses() && !y.holds_text() && i < width; ++i)
    sample.truths.push_back(y.number((row * width) + i));
}

// The labels' shape says which dimension of x has the steps.
void check_step_labels(const NpyArray& x, const NpyArray& y, const std::string& name,
                       DataSettings& config) {
  const sdk::Shape& shape = x.shape();
  if (shape.size() == 3 && y.shape().size() == 2 && shape[1] != shape[2])
    config.choose("dataset.channels_last", y.shape()[1] == shape[1] ? "true" : "false");
  choose_channels_axis(shape, name, config);
  sdk::Shape wanted{shape[0]};
  if (shape.size() == 3) wanted.push_back(shape[config.channels_last ? 1 : 2]);
  if (y.shape() == wanted) return;
  reject(
      "{}: x has shape {} and y {}; expected [samples, channels, steps] and [samples, steps], or "
      "for one recording [steps, channels] and [steps]",
      name, sdk::describe(shape), sdk::describe(y.shape()));
}

// x is [steps, channels].
void add_recording(const ArrayPair& pair, std::span<const size_t> channels, const std::string& name,
                   const DataSettings& config, CorpusBuilder& builder) {
  Series series;
  series.channels = std::ssize(channels);
  series.length = pair.x->shape()[0];
  for (const size_t channel : channels) {
    for (int64_t row = 0; row < series.length; ++row) {
      series.values.push_back(
          checked_float(pair.x->number((row * pair.x->shape()[1]) + static_cast<int64_t>(channel)),
                        [&] { return fmt::format("{}: x[{}, {}]", name, row, channel); }));
    }
  }
  if (pair.y != nullptr && !config.predicts) add_step_labels(*pair.y, 0, config, name, series);
  builder.add_stretch(std::move(series));
}

void add_pair(const ArrayPair& pair, const std::string& name, DataSettings& config,
              CorpusBuilder& builder) {
  const bool has_targets = config.task.predicts_values();
  const NpyArray& x = *pair.x;
  const Task& task = config.predicts ? config.predicts->task : config.task;
  const bool has_answers = pair.y != nullptr && !config.predicts;
  check_x(x, name, config);
  if (task.labels_steps() && x.shape().size() >= 4)
    reject("{}: x has shape {}; expected [samples, channels, steps]", name,
           sdk::describe(x.shape()));
  if (has_answers && task.labels_steps()) check_step_labels(x, *pair.y, name, config);
  choose_channels_axis(x.shape(), name, config);
  sdk::Shape shape = x.shape();
  if (config.channels_last) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  if (shape.size() > 4 && config.channels_last)
    config.reject("dataset.channels_last", "a volume or a clip is taken as it is; write false");
  // Its slices or frames are kept as the channels of one image.
  for (; shape.size() > 4; shape.erase(shape.begin() + 2)) shape[1] *= shape[2];
  std::vector<std::string> label_columns;
  if (has_answers && task.is_multilabel())
    label_columns = label_columns_of(*pair.y, shape[0], name);
  if (!label_columns.empty()) label_columns = builder.name_labels(label_columns);
  if (has_answers && !task.has_label_targets()) check_y(*pair.y, shape[0], has_targets, name);

  const std::vector<size_t> channels =
      choose_columns(config.variables, shape[1], {}, name, feature_key("variables"));
  if (task.labels_steps() && shape.size() == 2)
    return add_recording(pair, channels, name, config, builder);
  sdk::Shape fixed_shape;
  if (shape.size() != 3) {
    fixed_shape.assign(shape.begin() + 1, shape.end());
    fixed_shape[0] = std::ssize(channels);
  }
  const int64_t length = sdk::element_count(std::span(shape).subspan(2));
  const int64_t step = config.channels_last ? shape[1] : 1;
  Store<float>& values = builder.corpus().values;
  if (values.empty()) values.reserve(shape[0] * channels.size() * length);
  for (int64_t row = 0; row < shape[0]; ++row) {
    Series sample;
    sample.channels = std::ssize(channels);
    sample.length = length;
    sample.values.reserve(channels.size() * length);
    for (const size_t channel : channels) {
      const int64_t start = (row * shape[1] * length) +
                            (static_cast<int64_t>(channel) * (config.channels_last ? 1 : length));
      const auto place = [&] { return fmt::format("{}: x[{}, {}]", name, row, channel); };
      for (int64_t i = 0; i < length; ++i)
        sample.values.push_back(checked_float(x.number(start + (i * step)), place));
    }
    if (!has_answers) {
      if (pair.y != nullptr) add_truth(*pair.y, row, shape[0], task, sample);
    } else if (task.labels_steps()) {
      add_step_labels(*pair.y, row * length, config, name, sample);
    } else if (task.is_multilabel()) {
      sample.labels = {label_set_of(*pair.y, row, label_columns, name)};
    } else {
      add_answer(*pair.y, row, has_targets, name, sample);
    }
    builder.add_sample(std::move(sample), row, fixed_shape);
  }
}

}  // namespace

NamedArrays read_npz(const DataFile& file) {
  NamedArrays arrays;
  ArchiveReader reader(file.path);
  while (const std::optional<ArchiveReader::Entry> entry = reader.next()) {
    const std::string name = std::filesystem::path(entry->name).stem().string();
    arrays.emplace_back(name, nullptr);
    if (read_array_name(name).letter == 0) continue;
    Store<char> bytes;
    reader.read([&](std::string_view piece) { bytes.append(piece); });
    arrays.back().second =
        std::make_unique<NpyArray>(std::move(bytes), fmt::format("{} {}", file.name, name));
  }
  return arrays;
}

NamedArrays sample_arrays(const std::vector<modules::Matrix>& matrices) {
  NamedArrays arrays;
  for (const modules::Matrix& matrix : matrices) {
    const char letter = read_array_name(matrix.name).letter;
    if (letter == 0 || (matrix.numbers.empty() && matrix.texts.empty())) continue;
    sdk::Shape shape = matrix.shape;
    if (letter == 'y' && shape.size() == 2 && shape[0] == 1) shape = {shape[1]};
    arrays.emplace_back(matrix.name,
                        std::make_unique<NpyArray>(shape, matrix.numbers, matrix.texts));
  }
  const auto holds_samples = [](const auto& entry) {
    const sdk::Shape& shape = entry.second.x->shape();
    return shape.size() > 2 || (entry.second.y != nullptr && std::ranges::min(shape) > 1);
  };
  if (std::ranges::none_of(pair_arrays(arrays), holds_samples)) arrays.clear();
  return arrays;
}

void add_arrays(const NamedArrays& arrays, const DataFile& file, DataSettings& config,
                CorpusBuilder& builder) {
  std::map<Place, ArrayPair> pairs = pair_arrays(arrays);
  std::vector<std::string> names;
  for (const auto& [name, array] : arrays) names.push_back(name);
  const bool needs_y = !file.label && !config.task.reconstructs();
  if (pairs.empty() || (needs_y && std::ranges::any_of(pairs, [](const auto& entry) {
                          return entry.second.y == nullptr;
                        }))) {
    if (file.format == Format::memory)
      reject("{}: has no labels or targets; give them as y", file.name);
    reject("{}: has no array {}, only {}; save it with numpy.savez(file, x=x, y=y)", file.name,
           pairs.empty() ? "x" : "y", names);
  }
  const bool has_splits = !pairs.contains(Place::open) || pairs.size() > 1;
  if (arrays.size() > 2 * pairs.size() && !has_splits)
    logger().warn("{}: of the arrays {}, only the samples and their answers are used", file.name,
                  names);
  // A file that is given as the test has a test split of its own, or else is one.
  if (file.place == Place::test && !config.predicts && pairs.contains(Place::test))
    std::erase_if(pairs, [](const auto& entry) { return entry.first != Place::test; });
  if (file.place != Place::test && !config.test_data.empty()) pairs.erase(Place::test);
  for (const auto& [place, pair] : pairs) {
    DataFile part = file;
    if (has_splits) part.name += " " + pair.name;
    if (has_splits && !is_held_out(file.place)) part.place = place;
    builder.start_file(part);
    add_pair(pair, part.name, config, builder);
  }
}

}  // namespace trainhost
