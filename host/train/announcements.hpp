// What a run prints before it trains, and when it has.
#pragma once

#include <string>
#include <string_view>

#include "run/run_folder.hpp"
#include "train/job.hpp"

namespace trainhost {

void log_inputs(const Job& job);
// The keys that were chosen from the data, and the run's length.
void log_recipe(const Job& job, int64_t updates_in_epoch);

// With the baseline, and a warning if they are no better. `lead` is such as "test of epoch 3".
void log_scores(const std::string& lead, std::string_view task, const Json& scores);
// Those of the model that ships, from a summary. A quantized model's follow the float one's.
void log_headline(const Json& summary);

// If the folder's run has finished, says so with its result, and warns of keys that differ from
// its.
bool log_if_finished(const RunFolder& folder, Config config);

}  // namespace trainhost
