// The one step that gives each column its role. Its parts are in roles.cpp, which follows the
// config, and in inferred_roles.cpp, which goes by names and values.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/column_traits.hpp"
#include "data/roles.hpp"

namespace trainhost {

class RoleFinder {
 public:
  RoleFinder(std::span<Table* const> tables, const DataSettings& config, bool rows_are_samples);

  Roles find(bool has_label);

 private:
  // Places in the table.
  std::vector<size_t> chosen(const ColumnChoice& choice, const std::string& key) const;
  void give(size_t column, Role role, std::string reason = "");
  // The columns that have no role yet, and that the config does not name.
  std::vector<size_t> open_columns() const;
  void take_given_roles();
  void find_answers(bool has_label);
  size_t usual_answer();
  void take_features();
  void choose_date_order(size_t column);
  void check_dates() const;

  void infer_time();
  std::optional<size_t> find_numeric_clock() const;
  void infer_units();
  void infer_series_by_time();
  void infer_cycles();
  void choose_group(const std::vector<size_t>& candidates);
  void leave_out_counters();
  void find_cadence();
  std::vector<ColumnParts> parts_of(const std::vector<size_t>& columns) const;
  bool is_nominal(size_t column) const;
  bool has_other_signal(size_t column) const;
  bool is_open(const ColumnChoice& choice) const { return !is_given(choice) && config_.infers(); }

  const Table& table_;
  const DataSettings& config_;
  bool rows_are_samples_;
  std::vector<size_t> numbered_;
  std::vector<std::vector<Column*>> columns_;  // [column][table]
  std::vector<ColumnParts> parts_;             // the same
  std::vector<bool> has_role_;
  Roles roles_;
};

}  // namespace trainhost
