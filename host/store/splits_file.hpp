// splits.csv: which rows and samples a run has in which split.
#pragma once

#include "data/dataset.hpp"
#include "store/run_folder.hpp"

namespace trainhost {

void save_splits(const RunFolder& folder, const Dataset& dataset);

}  // namespace trainhost
