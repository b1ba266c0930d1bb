// `evaluate --events`: a stored run's model as a stream over one long recording.
#pragma once

#include <trainhost/session.hpp>

#include "base/json.hpp"
#include "store/stored_run.hpp"

namespace trainhost {

// Logs the scores, and returns them.
Json score_stream(StoredRun& run, const std::filesystem::path& recording,
                  const std::filesystem::path& events, const Options& options);

}  // namespace trainhost
