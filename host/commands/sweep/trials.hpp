// The trials of a sweep, or the folds of a cross-validation, as runs of one Session.
#pragma once

#include <deque>

#include "base/json.hpp"
#include "commands/request.hpp"
#include "session/side_by_side.hpp"
#include "store/run_folder.hpp"

namespace trainhost {

class TrialRunner {
 public:
  // Gets why a trial failed, or nothing. It is not called after an interrupt.
  using OnEnd = std::function<void(const std::string& error)>;

  // Each trial gets the `choices` that the command has made for the config's open keys.
  TrialRunner(const Request& request, const ConfigValues& choices);
  TrialRunner(const TrialRunner&) = delete;
  TrialRunner& operator=(const TrialRunner&) = delete;
  ~TrialRunner() = default;

  // The trial may go on beside later ones. Both of these call the `on_end` of earlier trials, in
  // the order of their starts. They throw where a failure says nothing of a trial's values, such as
  // a full disk.
  void start(const RunFolder& trial, const std::vector<std::string>& assignments,
             SideBySide::Outlook outlook, OnEnd on_end);
  // Waits for all but the last so many.
  void finish(size_t all_but = 0);

 private:
  struct Started {
    RunFolder folder;
    OnEnd on_end;
    std::optional<int> fork;  // until it has ended
    Json report;              // its warnings and its failure, once it has ended
  };

  void take_report(Started& trial);
  void conclude(const Started& trial);

  std::string file_;
  std::string config_text_;
  std::vector<std::string> overrides_;
  std::vector<std::string> warnings_;  // of the current trial
  std::set<std::string> warned_;
  Session session_;
  SideBySide runs_;
  std::deque<Started> started_;
};

}  // namespace trainhost
