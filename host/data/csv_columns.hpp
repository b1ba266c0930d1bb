// Which columns of a table are channels.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"

namespace trainhost {

// By the whole name, with or without a unit: "Time (s)" and "time_ms" are, "runtime" is not.
bool is_time_name(std::string_view name);
// A date or a time of day.
bool is_time_value(std::string_view cell);

// Positions among `count` data columns, in the order chosen. `names` is empty without a header.
// `where` is for messages.
std::vector<size_t> choose_columns(const ColumnChoice& choice, size_t count,
                                   std::span<const std::string> names, const std::string& where);

}  // namespace trainhost
