// Runs of one session that train at the same time, on a share of the cores each.
//
// A run is set up and admitted in this process, which so keeps the data for the next one, and then
// goes on in a copy of it. There the native backend cuts each step into the parts that it would
// have alone, and fewer threads work through them, so the run ends with the same bits.
#pragma once

#include <trainhost/session.hpp>

#include "base/forked.hpp"
#include "session/setup.hpp"

namespace trainhost {

class SideBySide {
 public:
  // What the caller knows of the runs to come.
  struct Outlook {
    int64_t remaining = 1;  // with this one
    int64_t most_at_once = 1;
  };

  // As session.train(run). It may instead return as soon as a copy has taken the run over, and
  // `last_fork` is then that one's number. In the copy, it returns or throws when the run is over.
  void train(Session& session, const RunOptions& run, Outlook outlook);

  // For run_training. Before the pre-flight: waits for the others, unless this run may join them.
  void make_way_for(const Setup& setup);
  // After it: returns true in the process that is to train.
  bool place(const Setup& setup, const std::optional<MemoryPrediction>& memory);

  Forks forks;
  std::optional<int> last_fork;

 private:
  Outlook outlook_;
  int64_t placed_ = 0;  // since the cores were last idle
};

}  // namespace trainhost
