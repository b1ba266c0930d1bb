// The weights that come from the data before a run's first step: those of fitted layers, of a ridge
// head, of an ensemble's members, and of a student.
#pragma once

#include "session/members/member.hpp"
#include "session/members/workers.hpp"

namespace trainhost {

// Members that are trained already on one data set, by member_id.
using MemberStore = std::map<std::string, Weights>;
std::string member_id(const ConfigValues& keys, int64_t fold);

struct TrainedMember {
  Weights weights;
  std::vector<float> held_out{};  // of a ridge head, as fit_head gives it
};

// A teacher's members are trained in the same fold, unless the store has them.
TrainedMember train_member(const Workbench& bench, const Ground& ground,
                           const PreparedMember& member, int64_t fold, MemberStore& store);

// Of a config with model.members.
Model ensemble_model(const Config& config, const Dataset& dataset);

// Whether a run's first weights depend on its data.
bool fits_first_weights(const Config& config, const Model& model);
// Those weights. `start` is what they would otherwise be.
Weights fit_first_weights(const Workbench& bench, const Config& config, const Dataset& dataset,
                          const Model& model, Weights start, MemberStore& store);

}  // namespace trainhost
