// Running a sweep's trials, each as `trainhost --resume` in a process of its own: so its memory is
// its own, and its crash is not the sweep's.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "run/run_folder.hpp"

namespace trainhost {

class TrialRunner {
 public:
  // `arguments` and `config` are the sweep's. Each trial gets the config's choices.
  TrialRunner(const Arguments& arguments, const Config& config);

  // Returns why the trial failed, or nothing. Throws where the failure says nothing of its values,
  // such as a full disk. Check for an interrupt first.
  std::string run(const RunFolder& trial, const std::vector<std::string>& assignments);

 private:
  // Passes on each warning that no earlier trial had, and returns the error.
  std::string sort_messages(const std::string& text);

  const Arguments& arguments_;
  const Config& config_;
  std::string config_text_;
  std::set<std::string> warned_;
};

}  // namespace trainhost
