// The end of a search: its choice as a config, which an ordinary run then trains or takes over.
#pragma once

#include "search/standings.hpp"
#include "search/tailor.hpp"

namespace trainhost {

struct Winner {
  ConfigValues keys;   // to set in the user's config
  double seconds = 0;  // that its run is expected to take on this machine
};

// A model for a chip trains anew on all the data, for an estimated `seconds` at most. An ensemble
// is made of the trials' own weights. The run has all of `device`.
Winner describe_winner(const Standings& standings, const Tailor& tailor, const Choice& choice,
                       double seconds, const Device& device, int64_t cores);

}  // namespace trainhost
