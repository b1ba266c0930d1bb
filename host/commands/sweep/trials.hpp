// The trials of a sweep, or the folds of a cross-validation, as runs of one Session.
#pragma once

#include "commands/request.hpp"
#include "store/run_folder.hpp"

namespace trainhost {

class TrialRunner {
 public:
  // Each trial gets the `choices` that the command has made for the config's open keys.
  TrialRunner(const Request& request, const ConfigValues& choices);
  TrialRunner(const TrialRunner&) = delete;
  TrialRunner& operator=(const TrialRunner&) = delete;
  ~TrialRunner() = default;

  // Returns why the trial failed, or nothing. Throws where the failure says nothing of its values,
  // such as a full disk. Check for an interrupt first.
  std::string run(const RunFolder& trial, const std::vector<std::string>& assignments);

 private:
  // Passes on each warning that no earlier trial had.
  void relay_warnings();

  std::string file_;
  std::string config_text_;
  std::vector<std::string> overrides_;
  std::vector<std::string> warnings_;  // of the current trial
  std::set<std::string> warned_;
  Session session_;
};

}  // namespace trainhost
