// What a run prints before it trains, and when it has.
#pragma once

#include <string>
#include <string_view>

#include "session/setup.hpp"
#include "store/records.hpp"
#include "store/run_folder.hpp"

namespace trainhost {

void log_inputs(const Setup& setup);
// The keys that were chosen from the data, and the run's length.
void log_recipe(const Setup& setup, int64_t updates_in_epoch);

// The main metrics of a split in summary.json, as one line.
std::string describe_test(const Json& json);
// Logs scores and their baseline, and warns if they are no better. `lead` is such as "test of epoch
// 3".
void log_scores(const std::string& lead, const Task& task, const Json& scores);
void log_backend(const Summary& summary);
// The scores of the model that ships or, after an interrupt, how to go on.
void log_outcome(const RunFolder& folder, const Json& summary, const TrainingState& state);

// If the folder's run has finished, says so with its result, and warns of keys that differ from
// its.
bool log_if_finished(const RunFolder& folder, Config config);

}  // namespace trainhost
