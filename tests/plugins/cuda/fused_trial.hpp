// The fused backend, emulated, in the parity trials.
#pragma once

#include <optional>

#include "plugins/cpu/trial.hpp"

namespace trainhost::testing {

// The fused backend on an emulator that lasts for the process.
Runner emulated_runner(const sdk::Program& program, const Arrays& weights, int64_t max_samples);

// What is out of tolerance, with one block and with several, in shared memory and spilled from it,
// or differs between two shuffles. Nothing if the backend declines the trial's program.
std::optional<std::vector<std::string>> check_fused(const Trial& trial);

}  // namespace trainhost::testing
