// Slips in the spelling of a class, a category or a name, such as one "Walk." among many "walk".
#pragma once

#include <string>
#include <vector>

#include "config/settings.hpp"
#include "formats/table.hpp"

namespace trainhost {

// In a text column, takes a text as another that folds to the same and is ten times as common,
// unless the config's label_map lists it. Returns a note if it has changed any.
std::vector<std::string> merge_spellings(Column& column, const DataSettings& config);

}  // namespace trainhost
