// A round of trials among the ranks. Rank 0 alone plans and chooses, and the others only train.
#pragma once

#include "device/ranks/ranks.hpp"
#include "search/standings.hpp"

namespace trainhost {

struct Round {
  std::vector<FoldTrial> trials;
  std::optional<double> reserve;  // seconds to leave for the winner's run, once there is a winner
};

// Gives the other ranks rank 0's round and candidates. Rejects ranks that have read other data.
Round share_round(Round round, Standings& standings, Ranks& ranks);

// `own` has this rank's reports, by their trials' places in the round. Returns the other ranks'.
std::vector<std::pair<size_t, Json>> exchange_reports(const Json& own, Ranks& ranks);

}  // namespace trainhost
