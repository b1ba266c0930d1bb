// The `target` of summary.json, in words.
#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "outputs/report/html.hpp"

namespace trainhost {

// `review` has "float", "quantized" or both.
TextTable size_table(const Json& review);
// False if one form's stream is estimated to need more time than it has.
bool keeps_up(const Json& sizes);
// Of the form that is deployed.
TextTable layer_table(const Json& review);
// Whether it fits, and if not, its largest layers and what to do.
std::vector<std::string> target_findings(const Json& review);

}  // namespace trainhost
