// Which trials come next. They come in rounds, and a round depends only on the scores of the rounds
// before it, so the clock decides nothing but where the search ends.
#pragma once

#include "search/standings.hpp"
#include "search/tailor.hpp"

namespace trainhost {

class Race {
 public:
  struct Position {
    int64_t rounds = 0;
    size_t ideas = 0;  // that have been proposed: the portfolio's, and then variations
  };

  // At most `most_candidates` are proposed. `cores` are those of all the ranks.
  Race(Standings& standings, const Tailor& tailor, double pace, int64_t cores,
       int64_t most_candidates);

  // Refuses limits that no model of the portfolio fits, naming the smallest.
  void require_some_fit() const;
  // Those of a round that was cut short, or else a new round's. Empty once nothing is left to try.
  // `heartbeat` may throw between two candidates.
  std::vector<FoldTrial> next_round(const Heartbeat& heartbeat);

  Position position;

 private:
  std::vector<FoldTrial> outstanding() const;
  // Drops a candidate whose first fold is weak, and asks for the others' further trials.
  void advance(Candidate& candidate) const;
  bool is_weak(const Candidate& candidate) const;
  // Returns the estimated seconds of what it has asked for.
  double enter(const Idea& idea, size_t view);
  double enter_anywhere(const Idea& idea);
  double enter_student();
  double enter_variation();
  size_t leading_view() const;

  Standings& standings_;
  std::vector<Candidate>& candidates_;
  const Tailor& tailor_;
  double pace_;
  int64_t cores_;
  int64_t most_candidates_;
  std::vector<Idea> portfolio_;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Race::Position, rounds, ideas)

}  // namespace trainhost
