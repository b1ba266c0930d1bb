// A search.json, in words, tables and charts.
#pragma once

#include "base/json.hpp"
#include "outputs/report/html.hpp"

namespace trainhost {

// The best candidates, at most so many, under the ensemble that they make.
TextTable leaderboard(const Json& search, size_t most);

// "41 candidates in 29.5 s, 9 of them dropped early; the winner has ..."
std::string describe_search(const Json& search);

// The candidates' scores against their size, and for a chip against their latency too.
Html search_charts(const Json& search);

}  // namespace trainhost
