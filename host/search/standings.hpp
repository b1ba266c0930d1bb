// The candidates of a search, and which of them would win if it ended now.
#pragma once

#include "search/trial.hpp"
#include "session/members/member.hpp"

namespace trainhost {

struct Choice {
  size_t view = 0;
  std::vector<std::pair<size_t, double>> weights;  // of candidates, the largest first
  std::vector<float> answers;
  double loss = 0;
  double score = 0;
};

class Standings {
 public:
  Standings(const Brief& given_brief, std::deque<View>& given_views)
      : brief(given_brief), views(given_views) {}

  // Takes a trial's report. Returns whether that has made its candidate one that could win.
  bool take(const FoldTrial& trial, const Json& report);
  void keep_weights(const FoldTrial& trial, const Json& report);
  void forget_weights(const Candidate& candidate);
  // Frees the answers and weights of the candidates that will not win, and returns their trials.
  std::vector<FoldTrial> forget_the_weak();

  // Whether it has been scored in every fold, and then whether its weights could ship.
  bool is_scored(const Candidate& candidate) const;
  bool is_ready(const Candidate& candidate) const;
  // The candidates that are scored and kept, the best first.
  std::vector<size_t> ranking() const;

  // An ensemble, or for a chip one model. Empty until a candidate is ready.
  std::optional<Choice> choose() const;
  // The best ensemble of at most so many of one view's candidates, whether they fit or not.
  std::optional<Choice> blend(size_t view, size_t most) const;
  std::vector<Member> members_of(const Choice& choice) const;

  const Brief& brief;
  std::deque<View>& views;
  std::vector<Candidate> candidates;

 private:
  void take_answers(Candidate& candidate, int64_t fold, const std::vector<float>& answers) const;
};

}  // namespace trainhost
