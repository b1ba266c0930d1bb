// --profile: time by phase and by layer, and what to do about it.
#pragma once

#include <string>
#include <vector>

#include "model/model.hpp"
#include "train/batches.hpp"
#include "train/state.hpp"
#include "train/timeline.hpp"

namespace trainhost {

// The median of some more passes over a batch of `samples`, which spoil the running statistics.
// Empty if the plugin cannot time its layers.
Json time_layers(const Model& model, const Dataset& dataset, Executable& executable,
                 int64_t samples);

// The phases so far, with the wait for data taken out of the training.
Json time_phases(const Timeline& timeline);

struct ProfiledRun {
  Json phases;
  Json layers;
  int64_t updates = 0;
  int64_t workers = 0;
  std::string compile_backend;
};

std::vector<std::string> advise(const ProfiledRun& run);

// The `profile` of summary.json.
Json profile_json(const ProfiledRun& run);
void log_profile(const Json& profile);

// The timeline in the Trace Event Format of Chrome and Perfetto.
std::string trace_text(const Timeline& timeline);

}  // namespace trainhost
