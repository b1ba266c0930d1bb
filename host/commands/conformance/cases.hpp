// The models of share/trainhost/conformance, and what PyTorch computes for them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "model/weights.hpp"

namespace trainhost::conformance {

// Each case trains for this many updates, all on its one batch.
inline constexpr int64_t kUpdates = 3;

struct Case {
  std::string name;
  Config config;
  Model model;
  std::vector<int64_t> parts;  // the samples of each batch that an update accumulates
  Weights start;
  std::vector<float> inputs;
  std::vector<float> targets;
  std::vector<int64_t> labels;
  // By "output", "loss", "norm", "gradient", "end" and "slots", as cases.yaml describes them.
  std::map<std::string, std::vector<float>> expected;

  int64_t samples() const;
};

std::vector<Case> value_cases();

// A model of cases.yaml's `memory`, without weights, data or expected values.
Case memory_case(const std::string& name);

}  // namespace trainhost::conformance
