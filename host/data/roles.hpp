// What each column of the data's tables is for. docs/data.md gives the rules.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "formats/table.hpp"

namespace trainhost {

enum class Role : uint8_t { feature, target, time, series, group, ignored };
enum class ColumnKind : uint8_t { empty, number, boolean, category, date, text };

struct ColumnRole {
  std::string name;  // empty where the files have no header
  Role role = Role::feature;
  ColumnKind kind = ColumnKind::number;
  std::string reason{};     // for leaving it out
  bool is_numbered = true;  // a config's indices count it
  bool identifies = false;  // it is left out, and `predict` repeats it
  bool is_future = false;   // a forecast's channel that is known over the horizon
  DateOrder order = DateOrder::no_matter;
};

struct Roles {
  std::vector<ColumnRole> columns;  // in the first file's order; none unless the data is tables
  bool has_names = false;
  std::vector<size_t> features;  // the channels, in their order; a forecast's include its targets
  std::vector<size_t> answers;   // the label, or the targets
  Cadence cadence;
  bool keeps_order = false;  // the rows are in time, but a clock restarts or cannot be read

  std::vector<size_t> with(Role role) const;
  bool has(Role role) const { return !with(role).empty(); }
  // The series' columns, or else the identifier's.
  std::vector<size_t> keys() const;
  // Its name, or "column 3" as a config's indices count.
  std::string name_of(size_t column) const;
};

// The columns that counts and indices in a config go by: all but times and a pandas index.
std::vector<size_t> numbered_columns(const Table& table, const DataSettings& config);

// Finds the roles from the first tables of the training data. With `has_label`, a column holds each
// row's class. Chooses the order of the tables' dates.
Roles find_roles(std::span<Table* const> tables, const DataSettings& config, bool has_label,
                 bool rows_are_samples);

// For `predict` with a model that was not trained on such tables, or has not kept their roles.
Roles roles_for_model(const Table& table, const KnownInput& known, const DataSettings& config);

// Where each of the roles' columns is in a table: by name where both have names, and else by place.
// Rejects a table that lacks a channel, or with `needs_answers` an answer.
using Positions = std::vector<std::optional<size_t>>;
Positions match_columns(const Roles& roles, const Table& table, const DataSettings& config,
                        bool needs_answers);

// The position of a column that the table is known to have.
inline size_t position_of(const Positions& positions, size_t column) {
  const std::optional<size_t>& position = positions[column];
  if (!position) throw std::logic_error("a column was not matched");
  return *position;
}

// Whether a table has any of the channels.
bool shares_columns(const Roles& roles, const Table& table);

}  // namespace trainhost
