// What each column of a table is for.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "formats/series.hpp"

namespace trainhost {

// By the whole name, with or without a unit: "Time (s)" and "time_ms" are, "runtime" is not.
bool is_time_name(std::string_view name);

// A date or a time of day.
bool is_time_value(std::string_view cell);

// Whether a column of this name is no data: a time, or a radar recording's bookkeeping. A column
// that the config names is always data.
bool is_bookkeeping(const std::string& name, const Config& config);

// Positions among `count` data columns, in the order chosen. `names` is empty without a header.
// `where` and the config's `key` are for messages.
std::vector<size_t> choose_columns(const ColumnChoice& choice, size_t count,
                                   std::span<const std::string> names, const std::string& where,
                                   const std::string& key);

struct ColumnPlan {
  std::vector<size_t> channels;
  std::vector<size_t> targets;
  std::optional<size_t> label;
};

// Also gives `series` its names, its notes, and room for its `length` rows.
ColumnPlan plan_columns(const Config& config, bool has_label, size_t count,
                        std::span<const std::string> names, const std::string& where,
                        Series& series);

}  // namespace trainhost
