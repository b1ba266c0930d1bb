// Runs that an earlier format stored, and the keys that a run's weights decide.
#pragma once

#include <filesystem>

#include "config/config.hpp"

namespace trainhost {

// A stored config's values as today's keys say the same. Each key that its format lacked gets the
// value that does what that format's release did.
ConfigValues migrated(ConfigValues stored, int format_version);

// Gives the open keys that prepare the data the values that these weights were trained with.
// Weights that trainhost did not write get their data as it is. `source` is a run or a file; one
// that cannot be read changes nothing, and whoever reads it next reports that.
void adopt_preprocessing(Config& config, const std::filesystem::path& source);

}  // namespace trainhost
