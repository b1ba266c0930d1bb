// The ways in which a search looks at its data. Each has its own samples, such as frames of one
// size, and only models of one view can be joined.
#pragma once

#include <deque>
#include <memory>

#include "search/brief.hpp"
#include "session/members/ensemble.hpp"

namespace trainhost {

struct View {
  View(ConfigValues own_keys, Config own_config, Dataset data);

  // "frames of 128, their spectra"; empty where the config has said it all.
  std::string describe() const;
  // What kind of portfolio suits it.
  std::string kind() const;

  ConfigValues keys;  // that the search has added to the config
  Config config;
  std::shared_ptr<const Dataset> dataset;
  Ground ground;
  std::vector<float> truths;  // of the held samples
  MemberStore members;
};

// Of the files that the views have read, and of which views they are.
std::string data_digest(const std::deque<View>& views);

// What a model of this view takes of the target; an estimate if that has no compiler.
Demand measure_demand(const PreparedMember& member, const View& view, const Target& target);

// The first is the likeliest. Others are loaded as far as a search of `seconds` has use for them.
std::deque<View> load_views(const Brief& brief, double seconds);

}  // namespace trainhost
