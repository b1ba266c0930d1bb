#include "data/quantities.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "data/folds.hpp"

namespace trainhost {
namespace {

constexpr const char* kTaskKey = "common.task_type";
constexpr int64_t kFewClasses = 20;
constexpr double kManyClasses = 50;
constexpr size_t kMostColumns = 64;  // that are looked at

// A column's mean in the training rows of each label in `order`, in its standard deviations.
std::vector<double> means_by_label(const Corpus& corpus, size_t column, size_t labels,
                                   std::span<const size_t> order) {
  std::vector<double> sums(labels);
  std::vector<double> counts(labels);
  double count = 0;
  double mean = 0;
  double squares = 0;
  for (const Recording& own : corpus.recordings) {
    if (is_held_out(own.place)) continue;
    for (const double value : corpus.values_of(own).subspan(column * own.length, own.length)) {
      if (std::isnan(value)) continue;
      sums[own.label] += value;
      ++counts[own.label];
      const double step = value - mean;
      mean += step / ++count;
      squares += step * (value - mean);
    }
  }
  std::vector<double> means(order.size());
  for (size_t i = 0; squares > 0 && i < order.size(); ++i) {
    if (counts[order[i]] > 0)
      means[i] = ((sums[order[i]] / counts[order[i]]) - mean) / std::sqrt(squares / count);
  }
  return means;
}

// Whether a number's rows are more like those of the next number than those of a distant one. For
// classes that is so half of the time.
bool rows_follow_order(const Corpus& corpus, std::span<const double> numbers) {
  if (!corpus.is_table && !corpus.has_runs) return false;
  std::vector<bool> is_trained(numbers.size());
  for (const Recording& own : corpus.recordings) {
    if (!is_held_out(own.place)) is_trained[own.label] = true;
  }
  std::vector<size_t> order;
  for (size_t label = 0; label < numbers.size(); ++label) {
    if (is_trained[label]) order.push_back(label);
  }
  if (std::ssize(order) <= kFewClasses) return false;
  std::ranges::sort(order, {}, [&](size_t label) { return numbers[label]; });
  std::vector<double> further(order.size() - 1);  // how much the distant one is
  for (const size_t column : spread_choice(corpus.channels, kMostColumns)) {
    const std::vector<double> means = means_by_label(corpus, column, numbers.size(), order);
    for (size_t i = 0; i < further.size(); ++i) {
      further[i] += std::pow(means[i] - means[(i + (means.size() / 2)) % means.size()], 2) -
                    std::pow(means[i] - means[i + 1], 2);
    }
  }
  const auto count = static_cast<double>(further.size());
  const auto nearer =
      static_cast<double>(std::ranges::count_if(further, [](double gap) { return gap > 0; }));
  // The latter is three standard deviations of a coin's throws.
  return nearer > std::max(0.7 * count, (count / 2) + (1.5 * std::sqrt(count)));
}

}  // namespace

void check_labels_are_classes(const DataSettings& config, const Corpus& corpus,
                              std::span<const std::string> labels) {
  if (!config.is_open(kTaskKey) || std::ssize(labels) <= kFewClasses) return;
  std::vector<int64_t> counts(labels.size());
  for (const Recording& own : corpus.recordings)
    counts[own.label] += corpus.has_runs ? own.length : 1;
  const auto distinct = static_cast<double>(labels.size());
  const auto once = static_cast<double>(std::ranges::count(counts, 1));
  std::vector<double> numbers;
  for (const std::string& label : labels) {
    const std::optional<double> number = parse_real(label);
    if (!number && once < distinct / 2) return;
    if (!number) {
      config.reject(
          kTaskKey,
          fmt::format("the labels are {} different texts, such as {}, and {} of them occur once; "
                      "make them plain numbers if they are quantities, name another column with "
                      "dataset.label_column, or write classification",
                      distinct, quote(label), once));
    }
    numbers.push_back(*number);
  }
  const auto [low, high] = std::ranges::minmax(numbers);
  const bool is_sparse = high - low > 2 * distinct;
  const std::string facts =
      fmt::format("the labels are {} different whole numbers from {:g} to {:g}, {} of them once",
                  distinct, low, high, once);
  if (once >= distinct / 4 && is_sparse) throw NotAClass(facts);
  if (rows_follow_order(corpus, numbers)) {
    // Classes that are numbered by their kinship follow an order too.
    const bool may_be_numbering = (low == 0 || low == 1) && high - low < kManyClasses;
    const bool may_be_codes = is_sparse && distinct <= kManyClasses;
    if (!may_be_numbering && !may_be_codes) throw NotAClass(facts);
  } else if (once < distinct / 10 && !is_sparse) {
    return;  // classes are numbered without gaps, and each has several samples
  }
  config.reject(
      kTaskKey,
      facts + ", which could be classes or quantities; write classification or regression");
}

}  // namespace trainhost
