// What a run prints before and after its training.
#pragma once

#include "run/run_folder.hpp"
#include "train/job.hpp"

namespace trainhost {

void log_inputs(const Job& job);
// `test` is that of summary.json.
void log_test(const Json& test, int64_t epoch);

// Tells how a finished run ended. False if the folder's run is not finished.
bool log_if_finished(const RunFolder& folder, const Config& config);

}  // namespace trainhost
