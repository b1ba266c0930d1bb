#pragma once

#include <string>

#include "base/json.hpp"

namespace trainhost {

// A report as Markdown: one table, or with `by_name` one for each workload.
std::string bench_summary(const Json& report, bool by_name);

}  // namespace trainhost
