// Puts the rows of one series in time order, and finds where that breaks off.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "config/settings.hpp"
#include "data/survey.hpp"
#include "formats/table.hpp"

namespace trainhost {

// `rows` are places in the table, and `times` has one for each of the table's rows. Returns where
// the series starts again, as places in `rows`: a clock that is set back begins another recording.
// Rejects a forecast's series whose times repeat.
std::vector<size_t> order_by_time(std::span<int64_t> rows, std::span<const double> times,
                                  const Table& table, const Roles& roles,
                                  const DataSettings& config, RowSurvey& survey);

// The places among `times` that follow a gap. Those are in order.
std::vector<size_t> find_gaps(std::span<const double> times, const DataSettings& config,
                              bool forecasts, RowSurvey& survey);

}  // namespace trainhost
