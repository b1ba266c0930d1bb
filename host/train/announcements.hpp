// What a run prints before and after its training.
#pragma once

#include "run/run_folder.hpp"
#include "train/job.hpp"

namespace trainhost {

void log_inputs(const Job& job);
// `test` is that of summary.json.
void log_test(const Json& test, int64_t epoch);

// The float model's test scores, or else its validation's, beside the quantized one's.
void log_quantization(const Json& in_float, const Json& quantization);

// Tells how a finished run ended. False if the folder's run is not finished.
bool log_if_finished(const RunFolder& folder, const Config& config);

}  // namespace trainhost
