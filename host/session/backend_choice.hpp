// `--backend auto`: the device that will finish a run first, of those that can take it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>

#include "device/discovery.hpp"
#include "device/workload.hpp"

namespace trainhost {

struct PluginCandidate {
  PluginFile file;
  Appraisal appraisal;
};

// Of the candidates without a problem, the one with the least seconds, unless one without an
// estimate has a higher priority. With `wants_gpu`, the host's own cores come last. Null if all
// have problems.
const PluginCandidate* best_candidate(std::span<const PluginCandidate> candidates, bool wants_gpu);

// One serves all the runs of a session. Once it has had to ask other plugins than the CPU's, it
// keeps to its choice for every run that the plugin takes: to ask costs seconds, and two plugins'
// LibTorch cannot share a process.
class BackendChooser {
 public:
  struct Question {
    Workload workload;
    bool wants_gpu = false;
    // Why the run does not fit in the memory that a plugin has predicted; empty if it does.
    std::function<std::string(const Appraisal&)> misfit;
  };

  // Logs its reasons. Where every plugin has a problem, it returns one whose device opens, so that
  // the run fails with that problem and its remedy.
  PluginFile choose(std::span<const PluginFile> plugins, const Question& question);

  // The backend that the next run began on, if that is being resumed.
  std::string resumed_on;
  // For timing steps, where a run's length means nothing.
  bool goes_by_priority = false;

 private:
  PluginCandidate ask(const PluginFile& plugin, const Question& question);

  std::string settled_;
  std::map<std::string, Appraisal> absent_;  // the plugins whose devices do not open
};

}  // namespace trainhost
