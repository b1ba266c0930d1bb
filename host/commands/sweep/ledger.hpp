// sweep.json: the trials that have ended, and their ranks.
#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "commands/sweep/search.hpp"
#include "outputs/report/html.hpp"
#include "store/run_folder.hpp"

namespace trainhost {

RunFolder trial_folder(const RunFolder& sweep, size_t index);

// Closes the open keys that all trials must share: as the sweep in `folder` has them, if there is
// one, and so that each trial has a validation split to be ranked by.
void choose_for_trials(const RunFolder& folder, Config& config);

class Ledger {
 public:
  // Takes up the trials that the folder has. Rejects a config that they were not made with.
  Ledger(RunFolder folder, const Config& config, const std::vector<Dimension>& space);

  size_t size() const { return trials_.size(); }
  std::vector<Outcome> outcomes() const;
  // The trials that have a score, the best first.
  std::vector<size_t> ranking() const;

  // The trials that failed before their first step, which may have been the machine's fault.
  std::vector<size_t> unstarted() const;

  // Both of these save the file. `index` is at most size(), and `summary` is null if the trial has
  // none.
  void set(size_t index, const Position& position, const Json& summary, const std::string& error);
  void save() const;

  // "accuracy 99.50%", or why it has no score.
  std::string describe(size_t trial) const;
  // "training.learning_rate=0.01"
  std::vector<std::string> assignments(const Position& position) const;
  TextTable table() const;

 private:
  std::string usual_metric(const Json& summary) const;
  void check_comparable() const;
  double cost_of(const Json& trial) const;

  RunFolder folder_;
  const Config& config_;
  const std::vector<Dimension>& space_;
  std::string metric_;  // empty until a trial tells what auto is
  Json trials_ = Json::array();
};

}  // namespace trainhost
