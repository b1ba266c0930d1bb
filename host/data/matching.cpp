// Finding the columns that were trained on, in another table.
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "base/failure.hpp"
#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "data/roles.hpp"
#include "formats/column_choice.hpp"

namespace trainhost {
namespace {

std::vector<std::string> header_of(const Table& table) {
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const Column& column : table.columns) names.push_back(column.name);
  return names;
}

std::vector<std::string> names_at(const Roles& roles, const std::vector<size_t>& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const size_t column : columns) names.push_back(roles.columns[column].name);
  return names;
}

// Columns of the same name are matched in their order.
Positions by_name(const Roles& roles, const Table& table) {
  const std::vector<std::string> names = header_of(table);
  const ColumnIndex index(names);
  Positions positions;
  std::map<std::string, size_t> taken;
  for (const ColumnRole& column : roles.columns) {
    const std::vector<size_t> found = index.all(column.name);
    const size_t next = taken[column.name]++;
    positions.push_back(next < found.size() ? std::optional(found[next]) : std::nullopt);
  }
  return positions;
}

// The table has all of the columns, all but the answers, or the channels alone.
Positions by_place(const Roles& roles, const Table& table, const DataSettings& config) {
  Positions positions(roles.columns.size());
  const std::vector<size_t> own = numbered_columns(table, config);
  std::vector<size_t> all;
  std::vector<size_t> inputs;
  size_t next_time = 0;
  for (size_t i = 0; i < roles.columns.size(); ++i) {
    const ColumnRole& column = roles.columns[i];
    if (column.is_numbered) {
      all.push_back(i);
      if (column.role != Role::target || config.task.forecasts()) inputs.push_back(i);
    } else if (column.kind == ColumnKind::date) {
      while (next_time < table.columns.size() &&
             table.columns[next_time].type != Column::Type::time)
        ++next_time;
      if (next_time < table.columns.size()) positions[i] = next_time++;
    }
  }
  if (own.size() != all.size() && table.columns.size() == roles.columns.size()) {
    for (size_t i = 0; i < positions.size(); ++i) positions[i] = i;
    return positions;
  }
  // A last column that is empty all through a file is not among its columns.
  const bool may_differ =
      own.size() > all.size()
          ? is_given(config.variables)
          : !config.scores_only ||
                std::ranges::all_of(std::span(all).subspan(own.size()), [&](size_t i) {
                  return roles.columns[i].role == Role::ignored;
                });
  const std::vector<size_t>* expected = own.size() == all.size() || may_differ ? &all : nullptr;
  if (expected == nullptr && own.size() == inputs.size()) expected = &inputs;
  if (expected == nullptr && own.size() == roles.features.size()) expected = &roles.features;
  if (expected == nullptr && is_given(config.variables)) expected = &all;
  for (size_t i = 0; expected != nullptr && i < std::min(own.size(), expected->size()); ++i)
    positions[(*expected)[i]] = own[i];
  const auto is_there = [&](size_t i) { return positions[i].has_value(); };
  if (std::ranges::all_of(roles.features, is_there) &&
      (config.predicts || std::ranges::all_of(roles.answers, is_there)))
    return positions;
  if (config.predicts) {
    reject("{}: has {} data columns, but the model takes {}; give the file those", table.name,
           own.size(), roles.features.size());
  }
  reject(
      "{}: has {} data columns, but the training data has {}; give all files the same columns, or "
      "choose some with {}",
      table.name, own.size(), all.size(), feature_key("variables"));
}

// In training, a column that only a later file has would be lost without a word.
void reject_other_numbers(const Roles& roles, const Table& table, const Positions& positions,
                          const DataSettings& config) {
  std::vector<bool> is_matched(table.columns.size());
  for (const std::optional<size_t>& position : positions) {
    if (position) is_matched[*position] = true;
  }
  const auto* ignored = std::get_if<std::vector<std::string>>(&config.ignore_columns);
  for (const size_t i : numbered_columns(table, config)) {
    const Column& column = table.columns[i];
    if (is_matched[i] || column.type != Column::Type::number ||
        (ignored != nullptr && std::ranges::count(*ignored, column.name) > 0))
      continue;
    reject(
        "{}: has {}, which the training data's {} lack; give all files the same columns, or "
        "choose some with {}",
        table.name, table.describe_column(i), names_at(roles, roles.features),
        feature_key("variables"));
  }
}

}  // namespace

bool shares_columns(const Roles& roles, const Table& table) {
  if (!roles.has_names || !table.has_names)
    return roles.has_names == table.has_names && table.columns.size() == roles.columns.size();
  const Positions positions = by_name(roles, table);
  return std::ranges::any_of(roles.features, [&](size_t i) { return positions[i].has_value(); });
}

Positions match_columns(const Roles& roles, const Table& table, const DataSettings& config,
                        bool needs_answers) {
  if (!roles.has_names || !table.has_names ||
      (table.names_are_a_comment && !shares_columns(roles, table)))
    return by_place(roles, table, config);
  Positions positions = by_name(roles, table);
  const std::vector<std::string> names = header_of(table);
  // `--set dataset.label_column` may give the answers other names.
  const auto* renamed = std::get_if<std::vector<std::string>>(&config.label_column);
  if (renamed != nullptr && renamed->size() == roles.answers.size() &&
      !is_given(config.target_variables)) {
    const ColumnIndex index(names);
    for (size_t i = 0; i < renamed->size(); ++i) {
      if (index.contains((*renamed)[i])) positions[roles.answers[i]] = index.all((*renamed)[i])[0];
    }
  }
  for (const size_t i : roles.features) {
    if (positions[i]) continue;
    constexpr size_t kListed = 30;
    const std::string name = quote(roles.columns[i].name);
    if (roles.features.size() > kListed)
      reject("{}: has no column {}, which the model takes; give the file that", table.name, name);
    reject("{}: has no column {}, but the {} {}; give the file those", table.name, name,
           config.scores_only ? "model takes" : "training data has",
           names_at(roles, roles.features));
  }
  for (const size_t i : roles.answers) {
    if (positions[i] || !needs_answers) continue;
    reject(
        "{}: has no column {}, which is what is predicted; name the file's own in "
        "dataset.label_column, or rename it",
        table.name, quote(roles.columns[i].name));
  }
  if (!config.scores_only && !is_given(config.variables))
    reject_other_numbers(roles, table, positions, config);
  return positions;
}

Roles roles_for_model(const Table& table, const KnownInput& known, const DataSettings& config) {
  const std::vector<size_t> numbered = numbered_columns(table, config);
  Roles roles;
  if (table.has_names && !known.channel_names.empty()) {
    roles.has_names = true;
    for (const std::string& name : known.channel_names) {
      roles.features.push_back(roles.columns.size());
      roles.columns.push_back({name});
    }
    return roles;
  }
  for (size_t i = 0; i < table.columns.size(); ++i) {
    roles.columns.push_back(
        {"", Role::ignored, ColumnKind::number, "", std::ranges::binary_search(numbered, i)});
  }
  const int64_t extra = std::ssize(numbered) - known.channels;
  const auto* order = std::get_if<std::vector<int64_t>>(&config.variables);
  if (extra == 0) {
    // Indices that reach further are of a wider file, from which these columns were taken.
    roles.features = numbered;
    if (order != nullptr && std::cmp_less(std::ranges::max(*order), numbered.size()))
      std::ranges::transform(*order, roles.features.begin(),
                             [&](int64_t i) { return numbered[i]; });
  } else if (extra > 0 && (extra <= known.answer_columns || is_given(config.variables))) {
    DataSettings training = config;
    training.reading = "plain";
    training.task = known.task.forecasts() ? unanswered_task() : known.task;
    Table copy = table;
    roles.features = find_roles(std::array{&copy}, training,
                                known.answer_columns > 0 && !known.task.regresses(), false)
                         .features;
  }
  if (std::ssize(roles.features) != known.channels) {
    reject("{}: has {} data columns, but the model takes {}; give the file those", table.name,
           numbered.size(), known.channels);
  }
  for (const size_t i : roles.features) roles.columns[i].role = Role::feature;
  return roles;
}

}  // namespace trainhost
