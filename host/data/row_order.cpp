#include "data/row_order.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "data/column_traits.hpp"

namespace trainhost {
namespace {

// A clock that steps back by no more than this many usual steps has only jittered.
constexpr double kMostJitter = 4;

size_t count_ties(std::span<const int64_t> rows, std::span<const double> times) {
  size_t ties = 0;
  for (size_t i = 1; i < rows.size(); ++i) ties += times[rows[i]] == times[rows[i - 1]] ? 1 : 0;
  return ties;
}

void reject_ties(std::span<const int64_t> rows, std::span<const double> times, const Table& table,
                 const Roles& roles) {
  // Daylight saving repeats an hour a year.
  if (50 * count_ties(rows, times) <= rows.size() || count_ties(rows, times) < 2) return;
  const auto tie = std::ranges::adjacent_find(rows, {}, [&](int64_t row) { return times[row]; });
  reject(
      "{}: has the time {} again, so the rows are not one series; name the columns that tell the "
      "series apart in dataset.series_column, or set dataset.time_column: none",
      table.place_of(tie[1]), format_time(times[*tie], roles.cadence.form));
}

// Each move of the clock as a multiple of the usual one. A coarse clock's move is shared out among
// the rows that it stood still for.
std::vector<double> steps_of(std::span<const double> times) {
  std::vector<double> steps(times.size());
  std::vector<double> moves;
  std::vector<double> shared;
  double rows = 0;
  for (size_t i = 1; i < times.size(); ++i) {
    ++rows;
    if (times[i] <= times[i - 1]) continue;
    moves.push_back(times[i] - times[i - 1]);
    shared.push_back(steps[i] = moves.back() / std::exchange(rows, 0));
  }
  if (moves.empty()) return steps;
  const auto median = [](std::vector<double>& values) {
    const auto middle = values.begin() + ((std::ssize(values) - 1) / 2);
    std::ranges::nth_element(values, middle);
    return *middle;
  };
  const double usual_move = median(moves);
  const double usual_share = median(shared);
  for (size_t i = 1; i < times.size(); ++i)
    steps[i] = std::min(steps[i] / usual_share, (times[i] - times[i - 1]) / usual_move);
  return steps;
}

// The longest step that is no gap. Weekends, and a clock that jitters, are the series' own rhythm.
double usual_limit(const std::vector<double>& steps) {
  std::vector<double> moves;
  std::ranges::copy_if(steps, std::back_inserter(moves), [](double step) { return step > 0; });
  const auto uneven =
      std::ranges::count_if(moves, [](double step) { return std::abs(step - 1) > 0.25; });
  if (10 * uneven <= std::ssize(moves) || uneven < 4) return 1.5;
  const auto high = moves.begin() + (std::ssize(moves) * 9 / 10);
  std::ranges::nth_element(moves, high);
  return 4 * *high;
}

std::vector<size_t> gaps_over(const std::vector<double>& steps, double limit) {
  std::vector<size_t> gaps;
  for (size_t i = 1; i < steps.size(); ++i) {
    if (steps[i] > limit) gaps.push_back(i);
  }
  return gaps;
}

int64_t frames_between(std::vector<size_t> gaps, size_t rows, int64_t frame_rows) {
  gaps.push_back(rows);
  int64_t frames = 0;
  size_t first = 0;
  for (const size_t end : gaps)
    frames += std::max<int64_t>(
        0, static_cast<int64_t>(end - std::exchange(first, end)) - frame_rows + 1);
  return frames;
}

}  // namespace

std::vector<size_t> order_by_time(std::span<int64_t> rows, std::span<const double> times,
                                  const Table& table, const Roles& roles,
                                  const DataSettings& config, RowSurvey& survey) {
  const auto time_of = [&](int64_t row) { return times[row]; };
  const bool forecasts = (config.predicts ? config.predicts->task : config.task).forecasts();
  std::vector<size_t> starts;
  if (!std::ranges::is_sorted(rows, {}, time_of)) {
    ++survey.sorted_series;
    std::vector<double> own(rows.size());
    std::ranges::transform(rows, own.begin(), time_of);
    const Course course = course_of(own);
    const bool is_newest_first = course.is_ordered() && course.falls > course.rises;
    if (is_newest_first) {
      std::ranges::reverse(rows);
      std::ranges::reverse(own);
    }
    std::vector<int64_t> sorted(rows.begin(), rows.end());
    std::ranges::stable_sort(sorted, {}, time_of);
    // Dates that come again are of another series. A clock without dates starts again anywhere.
    const bool overlaps = count_ties(sorted, times) > count_ties(rows, times) + (rows.size() / 10);
    if (course.is_ordered() && (overlaps || !has_date(roles.cadence.form))) {
      for (size_t i = 1; i < own.size(); ++i) {
        if (own[i - 1] - own[i] > kMostJitter * course.jump) starts.push_back(i);
      }
      if (!starts.empty() && !is_newest_first) --survey.sorted_series;
    }
  }
  for (size_t part = 0; part <= starts.size(); ++part) {
    const size_t first = part == 0 ? 0 : starts[part - 1];
    const auto own =
        rows.subspan(first, (part < starts.size() ? starts[part] : rows.size()) - first);
    if (!std::ranges::is_sorted(own, {}, time_of)) std::ranges::stable_sort(own, {}, time_of);
    if (forecasts) reject_ties(own, times, table, roles);
  }
  return starts;
}

std::vector<size_t> find_gaps(std::span<const double> times, const DataSettings& config,
                              bool forecasts, RowSurvey& survey) {
  const std::vector<double> steps = steps_of(times);
  const double limit = config.max_gap.value_or(usual_limit(steps));
  std::vector<size_t> gaps = gaps_over(steps, limit);
  // A few lost samples hardly change a frame of a signal. They do shift a forecast's cycles, which
  // is borne only where cutting at each would cost most of the frames.
  const int64_t frame_rows = config.frame_size + (forecasts ? config.forecast_horizon : 0);
  if (!config.max_gap && (!forecasts || 2 * frames_between(gaps, times.size(), frame_rows) <
                                            frames_between({}, times.size(), frame_rows))) {
    const double lenient = std::max({limit, 3.5, static_cast<double>(config.frame_size) / 16});
    survey.bridged_gaps += std::ssize(gaps);
    gaps = gaps_over(steps, lenient);
    survey.bridged_gaps -= std::ssize(gaps);
  }
  survey.gaps += std::ssize(gaps);
  for (const size_t gap : gaps) survey.longest_gap = std::max(survey.longest_gap, steps[gap]);
  return gaps;
}

}  // namespace trainhost
