// One model of an ensemble or of a search: a few keys, beside the data of the config that has it.
#pragma once

#include "config/config.hpp"
#include "data/folds.hpp"
#include "model/model.hpp"
#include "model/zoo.hpp"

namespace trainhost {

struct Member {
  ConfigValues keys;
  double weight = 1;
  bool is_bagged = false;  // it is trained once in each fold, and not on all the data
  std::string where{};     // "fan.yaml:12"
};

// Whether a key says what a model is or how it learns, so that each member has its own.
bool is_member_key(const std::string& key);

// Both are of model.members or training.teacher.
std::vector<Member> read_members(const Setting& list);
std::string members_yaml(std::span<const Member> members);

// The parent's keys that all its members share: those of the data, the task and the machine.
ConfigValues shared_keys(const Config& parent);

// Gives the config what its layers need to know of the data. Rejects a model that does not suit
// that.
void suit_to_data(Config& config, const ZooModel& model, const Dataset& dataset);

// The data that members learn from.
struct Ground {
  Ground(const Config& parent, const Dataset& data)
      : shared(shared_keys(parent)), dataset(data), folds(data, parent.conformal) {}

  ConfigValues shared;
  const Dataset& dataset;
  Folds folds;
};

// A member in one fold, with its recipe chosen.
struct PreparedMember {
  PreparedMember(const Ground& ground, const ConfigValues& keys, int64_t fold);

  Config config;
  Dataset dataset;
  Model model;
};

// "realmlp, width 2"
std::string describe_member(const ConfigValues& keys);

}  // namespace trainhost
