// Appraising a workload in a child process, for the reasons that probe.hpp gives.
#pragma once

#include "device/workload.hpp"

namespace trainhost {

// The command that the child runs. It is not for users.
inline constexpr const char* kAppraiseCommand = "appraise-plugin";

Appraisal appraise_in_child(const std::filesystem::path& plugin, const Workload& workload);

// The child's side: reads the workload from stdin, and prints the Appraisal as JSON.
void print_appraisal(const std::filesystem::path& plugin);

}  // namespace trainhost
