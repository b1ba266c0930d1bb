// Cuts an idea to the time and the chip. It goes by estimates and never by the clock, so that a
// search proposes the same candidates each time.
#pragma once

#include "search/candidate.hpp"
#include "search/views.hpp"

namespace trainhost {

class Tailor {
 public:
  // `pace` is the seconds of the search as it was first started.
  Tailor(const Brief& brief, const Device& device, double pace)
      : brief_(brief), device_(device), pace_(pace) {}

  // Empty if no width of it suits the data, the time and the chip.
  std::optional<Candidate> cut(const Idea& idea, const View& view) const;
  // A candidate for a chip, as it trains on all the data, with more time than a fold had.
  Candidate cut_winner(const Candidate& winner, const View& view, double seconds) const;
  // How many times as fast its steps are on another device, such as one with more threads.
  double speedup_on(const Device& other, const PreparedMember& member) const;
  // The idea at its narrowest; empty if that does not suit the data.
  std::optional<Candidate> narrowest(const Idea& idea, const View& view) const;

  // The next width below; 0 after the last.
  static double narrower(double width);

 private:
  ConfigValues keys_of(const Idea& idea, const View& view) const;
  Demand estimate_demand(const PreparedMember& member, const View& view) const;
  // Both are false if `seconds` is too little for the model to be worth a trial.
  bool fit_samples(const PreparedMember& member, const View& view, double seconds,
                   Candidate& candidate) const;
  bool fit_steps(const PreparedMember& member, const View& view, double seconds,
                 Candidate& candidate) const;

  const Brief& brief_;
  const Device& device_;
  double pace_;
};

// Whether a fold's model ships, so that the fold may pick its best weights.
bool ships_folds(const Brief& brief, const Folds& folds);

}  // namespace trainhost
