// What `trainhost inspect` finds out about data, as docs/data.md describes it.
#pragma once

#include "base/json.hpp"
#include "config/settings.hpp"

namespace trainhost {

// What would stop a run after its files are read is the result's "problem". With `may_guess`, data
// whose last column is no answer is read without one.
Json inspect_data(DataSettings config, bool may_guess);

}  // namespace trainhost
