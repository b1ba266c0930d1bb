// How a process comes to be one of several ranks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/child_process.hpp"
#include "device/ranks/mpi_calls.hpp"

namespace trainhost {

// How many processes mpirun or srun has started with this one; 0 if neither started it.
int64_t launched_ranks();

// Whether the output is known to reach a terminal. mpirun gives its ranks one even where it writes
// to a file.
bool launcher_has_terminal();

// Fails, with the remedy, where MPI is absent.
const MpiCalls& load_mpi();

// Runs the trainhost command with `arguments` as `count` ranks on this machine. `poll` is called
// every so often. Unless the ranks share this process's output, the result has theirs.
ChildResult launch_ranks(int64_t count, const std::vector<std::string>& arguments,
                         bool shares_output, const std::function<void()>& poll);

}  // namespace trainhost
