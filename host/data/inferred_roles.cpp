// The roles that a config leaves to the data: time, series, groups and identifiers.
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "data/role_finder.hpp"
#include "formats/column_names.hpp"

namespace trainhost {
namespace {

// Rows after which a series' name may change, on average, in a file that has no interleaved times.
constexpr int64_t kShortestRun = 8;
// Times that come again within a series more often than this are no accident of daylight saving.
constexpr double kFewCollisions = 0.02;

bool is_calendar_part(const std::string& name) {
  static const std::set<std::string> parts{"year", "quarter", "month",  "week",  "weekday",
                                           "day",  "hour",    "minute", "second"};
  return parts.contains(lowercase(name));
}

}  // namespace

std::vector<ColumnParts> RoleFinder::parts_of(const std::vector<size_t>& columns) const {
  std::vector<ColumnParts> parts;
  parts.reserve(columns.size());
  for (const size_t column : columns) parts.push_back(parts_[column]);
  return parts;
}

// Whether its values could be names.
bool RoleFinder::is_nominal(size_t column) const {
  const ColumnKind kind = roles_.columns[column].kind;
  return kind == ColumnKind::category || kind == ColumnKind::text ||
         (kind == ColumnKind::number && holds_whole_numbers(parts_[column]));
}

// A ramp that is all there is to learn from is the data.
bool RoleFinder::has_other_signal(size_t column) const {
  for (size_t i = 0; i < columns_.size(); ++i) {
    const ColumnRole& other = roles_.columns[i];
    const bool is_input =
        other.role == Role::feature || (other.role == Role::target && config_.task.forecasts());
    const bool is_usable = other.kind == ColumnKind::number || other.kind == ColumnKind::boolean ||
                           (rows_are_samples_ && other.kind == ColumnKind::category);
    if (i != column && is_input && is_usable && other.is_numbered && varies(parts_[i]) &&
        (has_role_[i] || i > column || !is_counter(parts_[i], rows_are_samples_)))
      return true;
  }
  return false;
}

std::optional<size_t> RoleFinder::find_numeric_clock() const {
  std::optional<size_t> unnamed;
  for (const size_t i : open_columns()) {
    const ColumnRole& column = roles_.columns[i];
    if (column.kind != ColumnKind::number || table_.columns[i].type == Column::Type::text) continue;
    if (!hints_at_time(column.name)) {
      if (!unnamed && !rows_are_samples_ && is_counter(parts_[i], false) && has_other_signal(i))
        unnamed = i;
      continue;
    }
    const Course course = course_of(parts_[i]);
    const bool is_since_1970 = table_.columns[i].numbers[0] > 1e8;
    if (is_time_name(column.name)) {
      const Course sorted = course.is_ordered() ? course : sorted_course_of(parts_[i]);
      const bool is_shuffled = sorted.exact > 0.9 && 2 * sorted.moves() > course.moves();
      if (course.is_ordered() || is_since_1970 || is_shuffled) return i;
    } else if (course.is_monotonic() && course.moves() >= 15 && has_other_signal(i) &&
               (course.regular > 0.8 || is_since_1970 || !rows_are_samples_)) {
      return i;
    }
  }
  return unnamed;
}

void RoleFinder::infer_time() {
  std::optional<size_t> date;
  std::optional<size_t> clock;
  std::pair best{false, int64_t{-1}};
  for (const size_t i : open_columns()) {
    const ColumnRole& column = roles_.columns[i];
    if (column.kind != ColumnKind::date) continue;
    const Course course = course_of(parts_[i]);
    const bool is_named = is_time_name(column.name) || lowercase(column.name) == "ds";
    if (!has_date(table_.columns[i].form)) {
      if (!clock && (course.is_ordered() || is_named)) clock = i;
    } else if (const std::pair merit(course.is_ordered(), course.moves());
               (course.is_ordered() || is_named || !rows_are_samples_) && merit > best) {
      best = merit;
      date = i;
    }
  }
  const bool is_finer = date && table_.columns[*date].form != TimeForm::date;
  if (clock && !is_finer && (date || course_of(parts_[*clock]).is_ordered()))
    give(*clock, Role::time);
  // A recording's day says nothing of its rows' order.
  if (date && (clock || varies({parts_[*date][0]}) || rows_are_samples_)) give(*date, Role::time);
  if (roles_.has(Role::time)) return;
  if (const std::optional<size_t> column = find_numeric_clock()) return give(*column, Role::time);
  for (const size_t i : open_columns()) {
    const ColumnRole& column = roles_.columns[i];
    if (table_.columns[i].type != Column::Type::text || !is_time_name(column.name)) continue;
    // Among times, a word is then reported with its line.
    if (column.kind == ColumnKind::date || column.kind == ColumnKind::number)
      return give(i, Role::time);
    roles_.keeps_order = true;
  }
}

// Finds the columns of run-to-failure data: a unit's number, and a count of its cycles.
void RoleFinder::infer_cycles() {
  constexpr size_t kLeadingColumns = 8;
  std::vector<size_t> open = open_columns();
  std::erase_if(open, [&](size_t i) { return is_calendar_part(roles_.columns[i].name); });
  open.resize(std::min(open.size(), kLeadingColumns));
  std::vector<size_t> units = roles_.with(Role::series);
  if (units.empty() && is_open(config_.series_column)) units = open;
  for (const size_t group : roles_.with(Role::group)) units.insert(units.begin(), group);
  for (const size_t unit : units) {
    for (const size_t counter : open) {
      if (!counts_within(table_.columns[counter], table_.columns[unit])) continue;
      if (!has_role_[unit]) give(unit, Role::series);
      // In a table, a unit's age is a fair feature.
      if (!rows_are_samples_ && is_open(config_.time_column)) give(counter, Role::time);
      return;
    }
  }
}

// Long format: the columns that tell apart the rows of one time.
void RoleFinder::infer_series_by_time() {
  const std::vector<ColumnParts> times = parts_of(roles_.with(Role::time));
  std::vector<size_t> keys = roles_.with(Role::series);
  for (const size_t group : roles_.with(Role::group)) keys.push_back(group);
  const Collisions before = collisions_of(times, parts_of(keys));
  if (before.share <= kFewCollisions) return;
  const auto explains = [&](std::vector<size_t> more) {
    more.insert(more.end(), keys.begin(), keys.end());
    return collisions_of(times, parts_of(more)).share <= kFewCollisions;
  };
  std::vector<size_t> named;
  std::vector<std::pair<int64_t, size_t>> enough;
  for (const size_t i : open_columns()) {
    const ColumnRole& column = roles_.columns[i];
    const bool is_name =
        column.kind != ColumnKind::number || naming_of(column.name) >= Naming::thing;
    if (!is_nominal(i) || is_calendar_part(column.name) ||
        (!is_name && (!config_.task.forecasts() || !has_other_signal(i))))
      continue;
    const Repeats repeats = repeats_of({parts_[i][0]});
    if (repeats.distinct < 2 || 2 * repeats.distinct > repeats.rows) continue;
    if (is_name) named.push_back(i);
    if ((column.kind != ColumnKind::number || repeats.distinct <= 2 * before.most) && explains({i}))
      enough.emplace_back(repeats.distinct + (is_name ? 0 : repeats.rows), i);
  }
  if (!enough.empty()) named = {std::ranges::min(enough).second};
  if (named.empty() || !explains(named)) return;
  for (const size_t column : named) give(column, Role::series);
}

// The coarsest, if it holds the others of its rank.
void RoleFinder::choose_group(const std::vector<size_t>& candidates) {
  const auto rank = [&](size_t i) {
    return std::pair(naming_of(roles_.columns[i].name), -repeats_of(parts_[i]).distinct);
  };
  const size_t group = std::ranges::max(candidates, {}, rank);
  for (const size_t other : candidates) {
    if (rank(other).first != rank(group).first || is_within(parts_[other], parts_[group])) continue;
    reject(
        "{}: rows could belong together by {} or by {}; name one in dataset.group_column, or "
        "write none there",
        table_.name, quote(roles_.columns[group].name), quote(roles_.columns[other].name));
  }
  give(group, Role::group);
}

void RoleFinder::infer_units() {
  if (!config_.infers()) return;
  const bool finds_series = !rows_are_samples_ && is_open(config_.series_column);
  const bool finds_group =
      is_open(config_.group_column) && config_.group_pattern.empty() && !config_.task.forecasts();
  std::vector<size_t> groups;
  std::vector<size_t> series;
  std::vector<size_t> identifiers;
  for (const size_t i : open_columns()) {
    const Naming naming = naming_of(roles_.columns[i].name);
    if (naming < (rows_are_samples_ ? Naming::id : Naming::thing) || !is_nominal(i)) continue;
    const Repeats repeats = repeats_of(parts_[i]);
    const bool has_runs = repeats.rows >= kShortestRun * repeats.runs;
    const bool is_unique =
        10 * repeats.distinct > 9 * repeats.rows && repeats.distinct == repeats.rows;
    // In a recording, a number called Id is a motor's current, unless it stays put.
    if (!rows_are_samples_ && !has_runs && naming < Naming::thing_id) continue;
    if (!rows_are_samples_ && repeats.distinct == 1 && naming == Naming::thing) continue;
    identifiers.push_back(i);
    roles_.columns[i].identifies = is_unique;
    if (is_unique) continue;
    if (finds_series && has_runs && repeats.most_in_one > 1) series.push_back(i);
    const bool may_group = rows_are_samples_ || naming == Naming::person ||
                           (repeats.most_in_one == 1 && naming >= Naming::id);
    if (finds_group && may_group && repeats.distinct >= (naming == Naming::id ? 10 : 3))
      groups.push_back(i);
  }
  if (!groups.empty()) choose_group(groups);
  for (const size_t i : series) {
    if (!has_role_[i]) give(i, Role::series);
  }
  if (finds_series && roles_.has(Role::time)) infer_series_by_time();
  if (!roles_.has(Role::time)) infer_cycles();
  for (const size_t i : identifiers) {
    if (!has_role_[i] && has_other_signal(i)) give(i, Role::ignored, "an identifier");
    if (!has_role_[i]) roles_.columns[i].identifies = false;
  }
}

void RoleFinder::leave_out_counters() {
  for (const size_t i : open_columns()) {
    ColumnRole& column = roles_.columns[i];
    if (column.kind != ColumnKind::number || !column.is_numbered) continue;
    bool counts = is_counter(parts_[i], rows_are_samples_);
    if (!counts && naming_of(column.name) == Naming::number && is_nominal(i)) {
      const Repeats repeats = repeats_of({parts_[i][0]});
      const Course course = course_of(parts_[i]);
      const bool wraps_round = course.is_ordered() && course.step == 1 && course.exact > 0.9;
      counts = repeats.rows >= kShortestRun &&
               (wraps_round ||
                (repeats.distinct == repeats.rows && (rows_are_samples_ || course.is_ordered())));
    }
    if (!counts || !has_other_signal(i)) continue;
    give(i, Role::ignored, "it numbers the rows");
    column.identifies = rows_are_samples_;
  }
}

void RoleFinder::find_cadence() {
  const std::vector<size_t> times = roles_.with(Role::time);
  if (times.empty()) return;
  // A date's and a time's make one.
  Column whole = table_.columns[times[0]];
  for (const size_t more : std::span(times).subspan(1)) {
    const Column& other = table_.columns[more];
    if (times.size() > 2 || std::min(whole.form, other.form) != TimeForm::clock ||
        !has_date(std::max(whole.form, other.form)))
      config_.reject("dataset.time_column", "name one column, or a date's and a time of day's");
    for (size_t row = 0; row < whole.numbers.size(); ++row)
      whole.numbers[row] += other.numbers[row];
    whole.form = TimeForm::date_time;
  }
  Course course = course_of(whole.numbers);
  roles_.keeps_order = !has_date(whole.form) && course.is_ordered() && !course.is_monotonic();
  if (!course.is_ordered()) course = sorted_course_of({&whole});
  // Dates are doubles, whose differences are a little off.
  const double step =
      whole.form == TimeForm::number ? course.jump : std::round(course.jump * 1e6) / 1e6;
  roles_.cadence = {step, whole.form};
  if (!has_date(whole.form) || step != kSecondsInDay || table_.rows < 10) return;
  roles_.cadence.skips_weekends = std::ranges::none_of(
      whole.numbers, [](double time) { return !std::isnan(time) && weekday_of(time) > 4; });
}

}  // namespace trainhost
