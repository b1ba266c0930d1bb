#pragma once

#include <trainhost/plugin.h>
#include <trainhost/samples.h>
#include <trainhost/sdk/executable.hpp>
#include <trainhost/sdk/program.hpp>

#include <memory>
#include <vector>

// An Executable, with what checking its arguments takes. The vectors are sized once, so that a
// step allocates nothing.
struct ThExecutable {
  ThExecutable(std::unique_ptr<trainhost::sdk::Executable> compiled, trainhost::sdk::Program source,
               int64_t most_samples);

  std::unique_ptr<trainhost::sdk::Executable> executable;
  trainhost::sdk::Program program;
  int64_t max_samples;
  int64_t kept_samples = 0;
  std::vector<trainhost::sdk::State> state;
  std::vector<ThStateInfo> state_infos;  // views of `state`
  std::vector<void*> inputs;
  std::vector<void*> targets;
  std::vector<void*> outputs;
  std::vector<ThGroup> groups;
};

namespace trainhost::sdk {

const ThExecutableCalls* executable_calls() noexcept;
const ThProfileCalls* profile_calls() noexcept;
const ThSampleCalls* sample_calls() noexcept;

}  // namespace trainhost::sdk
