// What a column's name says of it.
#pragma once

#include <cstdint>
#include <string_view>

namespace trainhost {

// Judges by the whole name, with or without a unit: "Time (s)" and "time_ms" are, "runtime" is not.
bool is_time_name(std::string_view name);
// Wider: "seconds_elapsed", "millis". It may as well be a duration.
bool hints_at_time(std::string_view name);

// These are in rising order of how surely rows with the same value belong together.
enum class Naming : uint8_t {
  nothing,
  number,    // "no", "index", "record": it identifies rows if no value repeats
  thing,     // "unit", "store": a category, unless the rows are cut into frames
  id,        // "PassengerId"
  thing_id,  // "machine_id"
  person     // "subject", "user_id"
};
Naming naming_of(std::string_view name);

// "label", "target"
bool is_answer_name(std::string_view name);
// "comment", "notes"
bool is_remark_name(std::string_view name);
// What starts a spreadsheet's last rows: "Total", "Average".
bool is_total_name(std::string_view cell);

}  // namespace trainhost
