// The models that a search tries: first those of configs/presets/portfolio.yaml, and then
// variations of the best.
#pragma once

#include "base/json.hpp"
#include "base/random.hpp"
#include "config/settings.hpp"

namespace trainhost {

// A model and its recipe, before they are cut to the time and the chip. The portfolio's file
// explains the fields.
struct Idea {
  ConfigValues keys;
  double width = 1;
  double effort = 1;
  double rate = 1;
  double share = 1;
  double handicap = 1;
  bool is_quick = false;
  bool is_for_every_view = false;
  bool teaches = false;
  bool distils = false;
  std::vector<size_t> teachers;  // the candidates that its training.teacher lists
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Idea, keys, width, effort, rate, share, handicap, is_quick,
                                   is_for_every_view, teaches, distils, teachers)

// `kind` is a View's.
std::vector<Idea> read_portfolio(const std::string& kind, bool is_for_chip);

// One thing about it changed, and always its seed.
Idea varied(Idea idea, bool is_closed_form, int64_t seed, Random& random);

}  // namespace trainhost
