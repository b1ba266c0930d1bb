// The training sequence.
#pragma once

#include <trainhost/session.hpp>

#include "config/config.hpp"
#include "session/backend_choice.hpp"
#include "session/data_cache.hpp"
#include "session/members/ensemble.hpp"
#include "session/side_by_side.hpp"
#include "train/timeline.hpp"

namespace trainhost {

// What a search gives the run of its winner.
struct Handover {
  RunFolder folder;  // which it has claimed
  MemberStore members;
  Json search;  // `search` of summary.json
};

// One run, from its loaded config to its finished folder. Every rank calls it. With `others`, it
// may leave the training to a copy of this process.
RunResult run_training(Config config, const Options& options, const RunOptions& run,
                       DataCache& cache, BackendChooser& chooser, Ranks& ranks, Timeline& timeline,
                       SideBySide* others, Handover* handover = nullptr);

}  // namespace trainhost
