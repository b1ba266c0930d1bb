// What reading the data's tables has met with, for the log and for `inspect`.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "data/roles.hpp"

namespace trainhost {

struct ColumnSurvey {
  int64_t missing = 0;
  // The rest is measured for `inspect` alone.
  int64_t distinct = 0;  // texts, in the file that has the most
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  TimeForm form = TimeForm::number;
};

struct RowSurvey {
  int64_t files = 0;
  int64_t rows = 0;
  int64_t without_answer = 0;  // left out, as are the next two
  int64_t incomplete = 0;
  int64_t unwanted = 0;  // by label_map
  int64_t series = 0;
  int64_t sorted_series = 0;  // which were not in time order
  int64_t gaps = 0;
  double longest_gap = 0;  // in usual steps
  int64_t bridged_gaps = 0;
};

struct Survey : RowSurvey {
  std::vector<ColumnSurvey> columns;  // as the roles have them
};

// A few lines for a run's log: the columns of each role, and what was done to the rows.
std::vector<std::string> describe_reading(const Roles& roles, const Survey& survey);

}  // namespace trainhost
