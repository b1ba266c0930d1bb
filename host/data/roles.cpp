#include "data/roles.hpp"

#include <algorithm>
#include <boost/regex.hpp>
#include <cmath>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "data/role_finder.hpp"
#include "formats/column_choice.hpp"
#include "formats/column_names.hpp"

namespace trainhost {
namespace {

constexpr const char* kLabelKey = "dataset.label_column";

bool is_named_in(const std::string& name, const DataSettings& config) {
  return std::ranges::any_of(
      std::array{&config.variables, &config.target_variables, &config.label_column},
      [&](const ColumnChoice* choice) {
        const auto* named = std::get_if<std::vector<std::string>>(choice);
        return named != nullptr && std::ranges::count(*named, name) > 0;
      });
}

// These parts of a name are ModelZoo's rules.
bool is_bookkeeping(const std::string& name, const DataSettings& config) {
  static const boost::regex radar("session|recording|time|track|tid|classification");
  const std::string start = lowercase(name.substr(0, 200));
  if (config.dialect.skips_radar_columns) return boost::regex_search(start, radar);
  return config.dialect.skips_time_columns && config.infers() &&
         start.find("time") != std::string::npos;
}

bool holds_flags(const Column& column) {
  if (column.type != Column::Type::number) return kind_of({&column}, true) == ColumnKind::boolean;
  return std::ranges::all_of(column.numbers,
                             [](double x) { return x == 0 || x == 1 || std::isnan(x); });
}

std::vector<std::string> names_in(const Table& table) {
  std::vector<std::string> names;
  for (const Column& column : table.columns) {
    if (table.has_names) names.push_back(column.name);
  }
  return names;
}

}  // namespace

std::vector<size_t> Roles::with(Role role) const {
  std::vector<size_t> found;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].role == role) found.push_back(i);
  }
  return found;
}

std::vector<size_t> Roles::keys() const {
  if (has(Role::series)) return with(Role::series);
  const auto identifier = std::ranges::find(columns, true, &ColumnRole::identifies);
  if (identifier == columns.end()) return with(Role::group);
  return {static_cast<size_t>(identifier - columns.begin())};
}

std::string Roles::name_of(size_t column) const {
  if (!columns[column].name.empty()) return columns[column].name;
  if (!columns[column].is_numbered)
    return columns[column].kind == ColumnKind::date ? "time" : "index";
  return fmt::format("column {}", std::ranges::count(std::span(columns).first(column), true,
                                                     &ColumnRole::is_numbered));
}

std::vector<size_t> numbered_columns(const Table& table, const DataSettings& config) {
  std::vector<size_t> numbered;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const std::string& name = table.columns[i].name;
    const bool is_index = i == 0 && (name.empty() || name == "Unnamed: 0");
    const bool is_idle =
        table.has_names && (is_index || is_time_name(name) || is_bookkeeping(name, config));
    if ((table.columns[i].type != Column::Type::time && !is_idle) || is_named_in(name, config))
      numbered.push_back(i);
  }
  return numbered;
}

RoleFinder::RoleFinder(std::span<Table* const> tables, const DataSettings& config,
                       bool rows_are_samples)
    : table_(*tables[0]),
      config_(config),
      rows_are_samples_(rows_are_samples),
      numbered_(numbered_columns(table_, config)),
      columns_(table_.columns.size()),
      has_role_(columns_.size()) {
  const std::vector<std::string> first_names = names_in(table_);
  for (Table* table : tables) {
    const std::vector<std::string> names = names_in(*table);
    const bool is_alike = table->columns.size() == columns_.size() &&
                          (names == first_names || names.empty() || first_names.empty());
    const ColumnIndex index(is_alike ? std::span<const std::string>() : names);
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::vector<size_t> found =
          is_alike ? std::vector{i} : index.all(table_.columns[i].name);
      if (found.size() == 1) columns_[i].push_back(&table->columns[found[0]]);
    }
  }
  roles_.has_names = table_.has_names;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const ColumnParts& parts = parts_.emplace_back(columns_[i].begin(), columns_[i].end());
    roles_.columns.push_back({table_.columns[i].name, Role::feature,
                              kind_of(parts, rows_are_samples), "",
                              std::ranges::binary_search(numbered_, i)});
    if (roles_.columns[i].kind == ColumnKind::date) choose_date_order(i);
  }
}

// By the config, by any date that can be read in one way alone, or by which way runs more evenly.
void RoleFinder::choose_date_order(size_t column) {
  DateOrder order = std::ranges::max(parts_[column], {}, &Column::order)->order;
  if (order == DateOrder::either && config_.date_order != "auto")
    order = config_.date_order == "day_first" ? DateOrder::day_first : DateOrder::month_first;
  if (order == DateOrder::either) {
    Column swapped = *parts_[column][0];
    const Course month_first = course_of(swapped.numbers);
    swapped.set_order(DateOrder::day_first);
    const Course day_first = course_of(swapped.numbers);
    const auto merit = [](const Course& own) { return std::pair(own.is_monotonic(), own.regular); };
    const bool is_day_first = merit(day_first) > merit(month_first);
    if (merit(day_first) != merit(month_first) &&
        (is_day_first ? day_first : month_first).is_ordered())
      order = is_day_first ? DateOrder::day_first : DateOrder::month_first;
  }
  for (Column* part : columns_[column]) part->set_order(order);
  roles_.columns[column].order = order;
}

// The order matters unless a time only orders rows that are in order either way.
void RoleFinder::check_dates() const {
  for (size_t i = 0; i < roles_.columns.size(); ++i) {
    const ColumnRole& column = roles_.columns[i];
    if (column.order != DateOrder::either ||
        (column.role != Role::time && column.role != Role::feature))
      continue;
    const Course course = course_of(parts_[i]);
    if (column.role == Role::time && (course.is_monotonic() || course.moves() == 0) &&
        !config_.task.forecasts() && config_.calendar_features.empty())
      continue;
    reject(
        "{}: the dates in {} may have the day or the month first; set dataset.date_order to "
        "day_first or month_first",
        table_.place_of(0), table_.describe_column(i));
  }
}

std::vector<size_t> RoleFinder::chosen(const ColumnChoice& choice, const std::string& key) const {
  if (!names_some(choice)) return {};
  if (std::holds_alternative<std::vector<std::string>>(choice))
    return choose_columns(choice, columns_.size(), names_in(table_), table_.name, key);
  std::vector<size_t> columns = choose_columns(choice, numbered_.size(), {}, table_.name, key);
  for (size_t& column : columns) column = numbered_[column];
  return columns;
}

void RoleFinder::give(size_t column, Role role, std::string reason) {
  roles_.columns[column].role = role;
  roles_.columns[column].reason = std::move(reason);
  has_role_[column] = true;
}

std::vector<size_t> RoleFinder::open_columns() const {
  std::vector<size_t> open;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (!has_role_[i]) open.push_back(i);
  }
  return open;
}

void RoleFinder::take_given_roles() {
  for (const size_t column : chosen(config_.ignore_columns, "dataset.ignore_columns"))
    give(column, Role::ignored, "as ignore_columns says");
  for (const size_t column : chosen(config_.time_column, "dataset.time_column")) {
    const ColumnKind kind = roles_.columns[column].kind;
    if (kind != ColumnKind::date && kind != ColumnKind::number) {
      config_.reject("dataset.time_column",
                     fmt::format("{} of {} holds neither numbers nor times in a known form; write "
                                 "them as 2024-01-31 10:00:00",
                                 table_.describe_column(column), table_.name));
    }
    give(column, Role::time);
  }
  for (const size_t column : chosen(config_.series_column, "dataset.series_column"))
    give(column, Role::series);
  for (const size_t column : chosen(config_.group_column, "dataset.group_column"))
    give(column, Role::group);
  for (const size_t column : chosen(config_.category_columns, "dataset.category_columns")) {
    roles_.columns[column].kind = ColumnKind::category;
    has_role_[column] = true;
  }
}

// The column called label or target, or else the last that could be one.
size_t RoleFinder::usual_answer() {
  std::vector<size_t> candidates;
  for (const size_t i : open_columns()) {
    const ColumnRole& column = roles_.columns[i];
    // A duration may be called time.
    const bool is_duration = config_.infers() && !config_.dialect.answer_is_last_column &&
                             i + 1 == columns_.size() && is_time_name(column.name) &&
                             column.kind == ColumnKind::number &&
                             !course_of(parts_[i]).is_ordered();
    if (column.kind == ColumnKind::empty && config_.infers() && is_answer_name(column.name)) {
      reject("{}: {} is empty; fill it in, or name another column in {}", table_.name,
             table_.describe_column(i), kLabelKey);
    }
    if ((column.is_numbered || is_duration) && column.kind != ColumnKind::empty)
      candidates.push_back(i);
  }
  if (candidates.empty())
    reject("{}: has no column but time; check dataset.separator", table_.name);
  if (!config_.infers() || config_.dialect.answer_is_last_column) return candidates.back();
  const auto name_of = [&](size_t i) -> const std::string& { return roles_.columns[i].name; };
  if (std::ranges::count_if(candidates, is_answer_name, name_of) == 1)
    return *std::ranges::find_if(candidates, is_answer_name, name_of);
  for (const size_t i : config_.task.is_multilabel() ? candidates : std::vector<size_t>()) {
    if (lowercase(name_of(i)) == "tags" || lowercase(name_of(i)) == "labels") return i;
  }
  while (candidates.size() > 2) {
    const size_t last = candidates.back();
    const Repeats repeats = repeats_of(parts_[last]);
    const bool is_remark = 2 * repeats.rows < table_.rows &&
                           table_.columns[last].type == Column::Type::text &&
                           (name_of(last).empty() || is_remark_name(name_of(last)));
    const bool is_id = naming_of(name_of(last)) == Naming::id && repeats.distinct == repeats.rows;
    if (!is_remark && !is_id) break;
    candidates.pop_back();
  }
  for (const size_t other : std::span(candidates).first(candidates.size() - 1)) {
    if (lowercase(name_of(other)) != "class" || is_answer_name(name_of(candidates.back())))
      continue;
    reject("{}: what to predict could be {} or the last column, {}; name one in {}", table_.name,
           quote(name_of(other)), quote(name_of(candidates.back())), kLabelKey);
  }
  return candidates.back();
}

void RoleFinder::find_answers(bool has_label) {
  const Task& task = config_.task;
  std::vector<size_t>& answers = roles_.answers;
  if (task.predicts_values())
    answers = chosen(config_.target_variables, feature_key("target_variables"));
  if (answers.empty() && task.forecasts() && config_.dialect.forecasts_every_column)
    answers = numbered_;
  if (answers.empty() && (task.regresses() || has_label)) {
    answers = is_given(config_.label_column) ? chosen(config_.label_column, kLabelKey)
                                             : std::vector{usual_answer()};
  }
  if (has_label && answers.size() > 1 && !task.is_multilabel()) {
    config_.reject(kLabelKey,
                   "name one column, or for a column of 0 and 1 for each label set "
                   "common.task_type: multilabel_classification");
  }
  if (has_label && task.is_multilabel() && answers.size() == 1 &&
      holds_flags(table_.columns[answers[0]])) {
    config_.reject(kLabelKey,
                   fmt::format("{} of {} is one label's 0 and 1; list every label's column here, "
                               "or for one label set common.task_type: classification",
                               table_.describe_column(answers[0]), table_.name));
  }
  for (const size_t column : answers) give(column, Role::target);
}

void RoleFinder::take_features() {
  std::vector<size_t>& features = roles_.features;
  const bool forecasts = config_.task.forecasts();
  for (const size_t i : open_columns()) {
    const ColumnRole& column = roles_.columns[i];
    const bool is_words = column.kind == ColumnKind::text || column.kind == ColumnKind::category;
    const bool is_day = column.kind == ColumnKind::date && has_date(table_.columns[i].form);
    const bool is_date_feature =
        is_day && rows_are_samples_ && is_open(config_.variables) && !is_time_name(column.name);
    if (column.kind == ColumnKind::empty) {
      give(i, Role::ignored, "empty");
    } else if (!column.is_numbered && !is_date_feature) {
      give(i, Role::ignored, "a time or an index");
      roles_.columns[i].identifies =
          i == 0 && !is_time_name(column.name) && column.kind != ColumnKind::date;
    } else if (is_given(config_.variables)) {
      give(i, Role::ignored, "not among the variables");
    } else if (!rows_are_samples_ && config_.infers() && is_only_at_top(parts_[i])) {
      give(i, Role::ignored, "filled only in the first rows");
    } else if (is_words && !rows_are_samples_) {
      give(i, Role::ignored, "text");
    } else if (column.kind == ColumnKind::text) {
      give(i, Role::ignored, "free text");
      const Repeats repeats = repeats_of(parts_[i]);
      roles_.columns[i].identifies =
          repeats.distinct == repeats.rows && repeats.rows >= table_.rows;
    }
  }
  for (size_t i = 0; i < columns_.size() && !is_given(config_.variables); ++i) {
    const Role role = roles_.columns[i].role;
    if (role == Role::feature || (forecasts && role == Role::target)) features.push_back(i);
  }
  for (const size_t i : chosen(config_.future_variables, feature_key("future_variables"))) {
    if (roles_.columns[i].role == Role::target)
      config_.reject(feature_key("future_variables"),
                     "a target is not known ahead; remove it here");
    roles_.columns[i].is_future = true;
    if (std::ranges::count(features, i) == 0) features.push_back(i);
  }
  if (features.empty()) {
    reject(
        "{}: has no column to learn from besides what is predicted; {}check dataset.separator and "
        "{}",
        table_.name,
        roles_.has(Role::time) ? "to forecast it, set common.task_type: forecasting, or else " : "",
        feature_key("variables"));
  }
  const bool forecasts_all = forecasts && roles_.answers.empty();
  for (const size_t i : features) {
    ColumnRole& column = roles_.columns[i];
    if (column.kind == ColumnKind::text) column.kind = ColumnKind::category;
    if (!rows_are_samples_ && column.kind != ColumnKind::boolean) column.kind = ColumnKind::number;
    if (!forecasts_all || column.is_future) continue;
    column.role = Role::target;
    roles_.answers.push_back(i);
  }
  if (forecasts && roles_.answers.empty())
    config_.reject(feature_key("future_variables"), "no column is left to forecast; remove one");
}

Roles RoleFinder::find(bool has_label) {
  take_given_roles();
  find_answers(has_label);
  for (const size_t column : chosen(config_.variables, feature_key("variables"))) {
    const Role role = roles_.columns[column].role;
    has_role_[column] = true;
    const bool is_named = std::holds_alternative<std::vector<std::string>>(config_.variables);
    if (role == Role::feature ||
        (role == Role::target ? config_.task.forecasts() : is_named && role != Role::ignored))
      roles_.features.push_back(column);
  }
  for (const size_t column : chosen(config_.future_variables, feature_key("future_variables")))
    has_role_[column] = true;
  if (is_open(config_.time_column)) infer_time();
  infer_units();
  if (config_.infers()) leave_out_counters();
  take_features();
  check_dates();
  find_cadence();
  return std::move(roles_);
}

Roles find_roles(std::span<Table* const> tables, const DataSettings& config, bool has_label,
                 bool rows_are_samples) {
  return RoleFinder(tables, config, rows_are_samples).find(has_label);
}

}  // namespace trainhost
