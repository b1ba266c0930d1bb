#include "data/array_labels.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "base/failure.hpp"
#include "data/label_sets.hpp"

namespace trainhost {

std::vector<std::string> label_columns_of(const NpyArray& y, int64_t samples,
                                          const std::string& name) {
  const sdk::Shape& shape = y.shape();
  if (y.holds_text() && shape == sdk::Shape{samples}) return {};
  if (y.holds_text() || shape.size() != 2 || shape[0] != samples || shape[1] < 2) {
    reject(
        "{}: y has shape {}; expected [{}, labels] of 0 and 1, or a text such as \"a;b\" for each "
        "sample",
        name, sdk::describe(shape), samples);
  }
  std::vector<std::string> columns(shape[1]);
  for (size_t i = 0; i < columns.size(); ++i) columns[i] = std::to_string(i);
  return columns;
}

std::string label_set_of(const NpyArray& y, int64_t sample, std::span<const std::string> columns,
                         const std::string& name) {
  if (columns.empty()) return y.text(sample);
  std::vector<std::string> tags;
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    const double flag = y.number((sample * std::ssize(columns)) + i);
    if (flag != 0 && flag != 1) {
      reject(
          "{}: y[{}, {}] is {}, but a column for a label has 0 and 1; correct it, or give each "
          "sample a set of labels",
          name, sample, i, flag);
    }
    if (flag == 1) tags.push_back(columns[i]);
  }
  return cell_of_tags(tags);
}

void add_step_labels(const NpyArray& y, int64_t first, const DataSettings& config,
                     const std::string& name, Series& series) {
  constexpr double kIgnoreIndex = -100;
  const std::string place = name + ": y";
  std::map<std::string, uint32_t> places;
  for (int64_t i = first; i < first + series.length; ++i) {
    std::string written;
    if (y.holds_text()) {
      written = y.text(i);
    } else if (const double number = y.number(i); !std::isnan(number) && number != kIgnoreIndex) {
      written = numeric_label(number, place);
    }
    const auto [entry, is_new] = places.try_emplace(written, places.size());
    if (is_new) series.labels.push_back(config.mapped_label(written).value_or(""));
    series.row_labels.push_back(entry->second);
  }
}

}  // namespace trainhost
