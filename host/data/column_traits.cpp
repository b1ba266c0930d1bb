#include "data/column_traits.hpp"

#include <algorithm>
#include <bit>
#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "formats/cells.hpp"

namespace trainhost {
namespace {

constexpr size_t kJudgedRows = 20'000;
constexpr int64_t kFewestToCount = 16;

size_t rows_in(const Column& column) {
  return std::max(column.numbers.size(), column.codes.size());
}

// Equal for equal cells, in any table.
uint64_t key_of(const Column& column, size_t row) {
  if (!column.codes.empty()) return boost::hash_value(column.texts[column.codes[row]]);
  return std::bit_cast<uint64_t>(column.numbers[row] + 0.0);
}

double median_of(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + (std::ssize(values) / 2));
  return values[values.size() / 2];
}

struct Moves {
  Course course;
  std::vector<double> steps;
  std::vector<double> jumps;

  void add(std::span<const double> values) {
    double previous = std::nan("");
    double rows = 0;
    for (const double value : values.first(std::min(values.size(), kJudgedRows))) {
      if (!std::isfinite(value)) continue;
      const double move = value - std::exchange(previous, value);
      if (std::isnan(move)) continue;
      ++rows;
      ++(move == 0 ? course.ties : (move > 0 ? course.rises : course.falls));
      if (move == 0) continue;
      steps.push_back(std::abs(move) / std::exchange(rows, 0));
      jumps.push_back(std::abs(move));
    }
  }

  Course finish() {
    if (steps.empty()) return course;
    course.step = median_of(steps);
    course.jump = median_of(jumps);
    const auto share_within = [&](double part) {
      const auto is_near = [&](double step) {
        return std::abs(step - course.step) <= part * course.step;
      };
      return static_cast<double>(std::ranges::count_if(steps, is_near)) /
             static_cast<double>(steps.size());
    };
    course.regular = share_within(0.25);
    course.exact = share_within(0.1);
    return course;
  }
};

bool is_permutation(const Column& column) {
  const std::span<const double> values = column.numbers;
  const auto count = static_cast<double>(values.size());
  // Most columns show at once that they are none.
  const auto first = values.first(std::min<size_t>(values.size(), 2000));
  if (boost::unordered_flat_set<double>(first.begin(), first.end()).size() < first.size())
    return false;
  if (!std::ranges::all_of(values, [](double value) { return value == std::floor(value); }))
    return false;
  const auto [low, high] = std::ranges::minmax(values);
  if (high - low + 1 != count) return false;
  std::vector<bool> is_seen(values.size());
  for (const double value : values) {
    if (is_seen[static_cast<size_t>(value - low)]) return false;
    is_seen[static_cast<size_t>(value - low)] = true;
  }
  return true;
}

// Most columns turn round within their first rows.
bool turns_soon(const Column& column) {
  const auto first = std::span(column.numbers).first(std::min<size_t>(column.numbers.size(), 200));
  return !std::ranges::is_sorted(first) && !std::ranges::is_sorted(first, std::greater());
}

struct TextCensus {
  int64_t numbers = 0;
  int64_t times = 0;
  int64_t words = 0;
  boost::unordered_flat_set<std::string_view> distinct_numbers;
  boost::unordered_flat_set<std::string_view> distinct_words;
  bool has_fractions = false;
  bool are_truths = true;

  void add(const Column& column) {
    // A sample of a long column's rows would make its categories look rare.
    std::vector<int64_t> counts(column.texts.size());
    for (const uint32_t code : column.codes) ++counts[code];
    for (size_t code = 1; code < counts.size(); ++code) {
      const std::string& text = column.texts[code];
      if (counts[code] == 0 || is_missing_text(text)) continue;
      are_truths = are_truths && truth_of(text);
      const bool is_judged = code < kJudgedRows;
      const std::optional<Quantity> quantity =
          is_judged ? quantity_of(text, column.decimal_mark) : std::nullopt;
      if (!is_judged) {
        ++unjudged;
        unjudged_rows += counts[code];
        continue;
      }
      (quantity ? distinct_numbers : distinct_words).insert(text);
      (quantity ? numbers : (parse_time(text) ? times : words)) += counts[code];
      has_fractions |= quantity && quantity->number != std::floor(quantity->number);
    }
  }

  int64_t unjudged = 0;  // different texts past the first ones, and their rows
  int64_t unjudged_rows = 0;
};

}  // namespace

ColumnKind kind_of(const ColumnParts& parts, bool rows_are_samples) {
  const auto has = [&](Column::Type type) {
    return std::ranges::count(parts, type, &Column::type) > 0;
  };
  if (!has(Column::Type::text)) {
    if (has(Column::Type::time)) return ColumnKind::date;
    return has(Column::Type::number) ? ColumnKind::number : ColumnKind::empty;
  }
  TextCensus census;
  for (const Column* part : parts) {
    if (part->type == Column::Type::text) census.add(*part);
    if (part->type == Column::Type::number) census.numbers += std::ssize(part->numbers);
    if (part->type == Column::Type::time) census.times += std::ssize(part->numbers);
  }
  if (census.are_truths) return ColumnKind::boolean;
  if (census.times > census.numbers + census.words) return ColumnKind::date;
  const bool are_measures = census.has_fractions || census.distinct_numbers.size() > 12;
  const bool has_few_words =
      census.distinct_words.size() <= 3 || 10 * census.words < census.numbers;
  if (census.numbers > 0 && census.numbers >= census.words &&
      (!rows_are_samples || (are_measures && has_few_words)))
    return ColumnKind::number;
  const int64_t distinct =
      std::ssize(census.distinct_numbers) + std::ssize(census.distinct_words) + census.unjudged;
  const int64_t filled = census.numbers + census.times + census.words + census.unjudged_rows;
  return distinct > 8 && 2 * distinct > filled ? ColumnKind::text : ColumnKind::category;
}

Course course_of(std::span<const double> values) {
  Moves moves;
  moves.add(values);
  return moves.finish();
}

Course course_of(const ColumnParts& parts) {
  Moves moves;
  for (const Column* part : parts) moves.add(part->numbers);
  return moves.finish();
}

Course sorted_course_of(const ColumnParts& parts) {
  std::vector<double> values(parts[0]->numbers.begin(), parts[0]->numbers.end());
  std::erase_if(values, [](double value) { return std::isnan(value); });
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return course_of(values);
}

bool holds_whole_numbers(const ColumnParts& parts) {
  return std::ranges::all_of(parts, [](const Column* part) {
    const auto values = std::span(part->numbers).first(std::min(part->numbers.size(), kJudgedRows));
    return std::ranges::none_of(values, [](double value) { return value > std::floor(value); });
  });
}

bool varies(const ColumnParts& parts) {
  return std::ranges::any_of(parts, [&](const Column* part) {
    for (size_t row = 0; row < rows_in(*part); ++row) {
      if (key_of(*part, row) != key_of(*parts[0], 0)) return true;
    }
    return false;
  });
}

bool is_counter(const ColumnParts& parts, bool rows_are_samples) {
  const bool is_whole = holds_whole_numbers(parts);
  if (rows_are_samples && !is_whole) return false;
  double step = 0;
  for (const Column* part : parts) {
    if (part->type != Column::Type::number) return false;
    if (std::ssize(part->numbers) < kFewestToCount) continue;
    if (rows_are_samples && is_permutation(*part)) {
      step = 1;
      continue;
    }
    if (turns_soon(*part)) return false;
    const Course course = course_of(part->numbers);
    const bool ticks = course.is_monotonic() && course.moves() >= kFewestToCount - 1 &&
                       (is_whole ? course.regular : course.exact) >= 0.9 &&
                       (!rows_are_samples || course.moves() > course.ties);
    // Ramps that differ from file to file are a signal.
    if (!ticks || (step > 0 && std::abs(course.step - step) > 0.1 * step)) return false;
    step = course.step;
  }
  return step > 0;
}

bool is_only_at_top(const ColumnParts& parts) {
  constexpr int64_t kTopRows = 32;
  return std::ranges::all_of(parts, [](const Column* part) {
    const auto rows = static_cast<int64_t>(rows_in(*part));
    for (int64_t row = kTopRows; row < rows; ++row) {
      if (!part->is_blank(row)) return false;
    }
    return rows >= 4 * kTopRows;
  });
}

Repeats repeats_of(const ColumnParts& parts) {
  Repeats repeats;
  boost::unordered_flat_set<uint64_t> all;
  for (const Column* part : parts) {
    boost::unordered_flat_set<uint64_t> own;
    std::optional<uint64_t> previous;
    for (size_t row = 0; row < rows_in(*part); ++row) {
      if (part->is_blank(static_cast<int64_t>(row))) continue;
      ++repeats.rows;
      const uint64_t key = key_of(*part, row);
      if (std::exchange(previous, key) == key) continue;
      ++repeats.runs;
      if (own.insert(key).second && parts.size() > 1) all.insert(key);
    }
    repeats.most_in_one = std::max<int64_t>(repeats.most_in_one, std::ssize(own));
  }
  repeats.distinct = std::max<int64_t>(repeats.most_in_one, std::ssize(all));
  return repeats;
}

Collisions collisions_of(std::span<const ColumnParts> times, std::span<const ColumnParts> keys) {
  // From the first table, take all the rows at some of its times.
  const size_t rows = rows_in(*times[0][0]);
  boost::unordered_flat_map<size_t, int64_t> counts;
  Collisions collisions;
  double judged = 0;
  for (size_t row = 0; row < rows; ++row) {
    if (times[0][0]->is_blank(static_cast<int64_t>(row))) continue;
    size_t hash = 0;
    for (const ColumnParts& time : times) boost::hash_combine(hash, key_of(*time[0], row));
    if (hash % (1 + (rows / kJudgedRows)) != 0) continue;
    for (const ColumnParts& key : keys) boost::hash_combine(hash, key_of(*key[0], row));
    collisions.most = std::max(collisions.most, ++counts[hash]);
    ++judged;
  }
  collisions.share = judged == 0 ? 0 : 1 - (static_cast<double>(counts.size()) / judged);
  return collisions;
}

bool counts_within(const Column& counter, const Column& unit) {
  if (counter.type != Column::Type::number) return false;
  size_t restarts = 0;
  for (size_t row = 1; row < counter.numbers.size(); ++row) {
    const double move = counter.numbers[row] - counter.numbers[row - 1];
    const bool is_new = key_of(unit, row) != key_of(unit, row - 1);
    if (is_new ? !(move <= 0) : move != 1) return false;
    restarts += is_new ? 1 : 0;
  }
  return restarts > 0 && counter.numbers.size() > 4 * (restarts + 1);
}

bool is_within(const ColumnParts& fine, const ColumnParts& coarse) {
  boost::unordered_flat_map<uint64_t, uint64_t> owners;
  for (size_t row = 0; row < rows_in(*fine[0]); ++row) {
    const uint64_t owner = key_of(*coarse[0], row);
    if (owners.try_emplace(key_of(*fine[0], row), owner).first->second != owner) return false;
  }
  return true;
}

}  // namespace trainhost
