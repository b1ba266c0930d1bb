// What a column's values say of it. All of it is measured on a bounded part of the rows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/roles.hpp"

namespace trainhost {

// One column, in each of the tables that have it.
using ColumnParts = std::vector<const Column*>;

// A text column that is mostly numbers is a damaged column of those. In a table, a few whole
// numbers among words are categories.
ColumnKind kind_of(const ColumnParts& parts, bool rows_are_samples);

// How values go from each row to the next.
struct Course {
  int64_t rises = 0;
  int64_t falls = 0;
  int64_t ties = 0;
  double step = 0;     // the usual move, shared out among the ties before it
  double jump = 0;     // the usual move itself
  double regular = 0;  // the share of the moves that are within a quarter of the usual one
  double exact = 0;    // and within a tenth

  int64_t moves() const { return rises + falls; }
  bool is_monotonic() const { return moves() > 0 && (rises == 0 || falls == 0); }
  // Restarts and a few misplaced rows are allowed.
  bool is_ordered() const { return moves() > 0 && 5 * std::min(rises, falls) <= moves(); }
};
Course course_of(std::span<const double> values);
Course course_of(const ColumnParts& parts);
// The course of the column's distinct values, sorted.
Course sorted_course_of(const ColumnParts& parts);

bool holds_whole_numbers(const ColumnParts& parts);
bool varies(const ColumnParts& parts);
// Whether it counts the rows, or ticks along with them, in every table.
bool is_counter(const ColumnParts& parts, bool rows_are_samples);

// Whether its cells are all in the first few rows of far longer tables, as settings beside them.
bool is_only_at_top(const ColumnParts& parts);

struct Repeats {
  int64_t rows = 0;
  int64_t distinct = 0;     // in all the tables
  int64_t most_in_one = 0;  // different values in a table
  int64_t runs = 0;         // of equal values
};
Repeats repeats_of(const ColumnParts& parts);

// How often a time comes again within a table, among the rows that agree in `keys`.
struct Collisions {
  double share = 0;
  int64_t most = 0;  // rows at one time
};
Collisions collisions_of(std::span<const ColumnParts> times, std::span<const ColumnParts> keys);

// Whether `counter` goes up by one from row to row, and starts again just where `unit` changes.
bool counts_within(const Column& counter, const Column& unit);
// Whether rows that agree in `fine` agree in `coarse` too.
bool is_within(const ColumnParts& fine, const ColumnParts& coarse);

}  // namespace trainhost
