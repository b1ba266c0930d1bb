#include "data/overloads.hpp"

#include <algorithm>
#include <cmath>

#include "base/failure.hpp"

namespace trainhost {
namespace {

constexpr float kSuspect = 1e9F;
constexpr double kNeverMeasured = 1e30;

// One recording's values of one input or target.
struct ColumnView {
  const float* first;
  int64_t rows;
  int64_t stride;

  double operator[](int64_t row) const { return first[row * stride]; }
};

void check_column(const Corpus& corpus, const std::string& name, const auto& column_of) {
  constexpr int64_t kMostSampled = 10'000;
  int64_t rows = 0;
  for (const Recording& recording : corpus.recordings) rows += column_of(recording).rows;
  const int64_t step = 1 + (rows / kMostSampled);
  std::vector<double> sample;
  int64_t next = 0;
  for (const Recording& recording : corpus.recordings) {
    const ColumnView column = column_of(recording);
    for (; next < column.rows; next += step) {
      if (!std::isnan(column[next])) sample.push_back(column[next]);
    }
    next -= column.rows;
  }
  if (sample.empty()) sample.push_back(0);
  std::ranges::sort(sample);
  const double median = sample[(sample.size() - 1) / 2];
  for (double& value : sample) value = std::abs(value - median);
  std::ranges::sort(sample);
  const double spread = sample[(sample.size() - 1) * 99 / 100];

  for (const Recording& recording : corpus.recordings) {
    const ColumnView column = column_of(recording);
    for (int64_t row = 0; row < column.rows; ++row) {
      const double size = std::abs(column[row]);
      if (std::isnan(size) ||
          (size < kNeverMeasured &&
           (size < kSuspect || spread == 0 || std::abs(column[row] - median) < 1e6 * spread)))
        continue;
      const bool counts_rows = corpus.is_table || recording.is_stretch;
      reject(
          "{}: data row {} of {} is {:g}{}, like an instrument's overload or a mark for a missing "
          "value; correct it, or list it in dataset.missing_values",
          counts_rows ? corpus.sources[recording.source] : corpus.name_of(recording),
          (counts_rows ? corpus.fact_of(recording, row).row : row) + 1, name, column[row],
          std::abs(median) < size ? fmt::format(", where the others are near {:.3g}", median) : "");
    }
  }
}

bool has_suspect(std::span<const float> values) {
  return std::ranges::any_of(values, [](float value) { return std::abs(value) >= kSuspect; });
}

}  // namespace

void reject_overloads(const Corpus& corpus) {
  const int64_t inputs = has_suspect(corpus.values) ? corpus.channels : 0;
  for (int64_t channel = 0; channel < inputs; ++channel) {
    const std::string name =
        corpus.channel_names.empty() ? std::to_string(channel + 1) : corpus.channel_names[channel];
    check_column(corpus, "column " + name, [&](const Recording& each) {
      return ColumnView{&corpus.values[each.offset + (channel * each.length)], each.length, 1};
    });
  }
  const int64_t targets = has_suspect(corpus.targets) ? std::ssize(corpus.target_names) : 0;
  for (int64_t target = 0; target < targets; ++target) {
    check_column(corpus, "the target " + corpus.target_names[target], [&](const Recording& each) {
      return ColumnView{&corpus.targets[each.target_offset + target],
                        corpus.has_row_targets ? each.length : 1, targets};
    });
  }
}

}  // namespace trainhost
