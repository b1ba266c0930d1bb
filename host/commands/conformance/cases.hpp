// The models of share/trainhost/conformance, and what PyTorch computes for them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "model/weights.hpp"

namespace trainhost::conformance {

// A small case trains for this many updates, all on the same samples.
inline constexpr int64_t kUpdates = 3;

struct Case {
  std::string section;  // of cases.yaml
  std::string name;
  Config config;
  Model model;
  std::vector<int64_t> parts;  // the samples of each batch that an update accumulates
  int64_t short_batch = 0;     // a large case trains every other update on this many last samples
  Weights start;
  std::vector<float> inputs;
  std::vector<float> targets;
  std::vector<int64_t> labels;
  // By the names that cases.yaml describes.
  std::map<std::string, std::vector<float>> expected;

  int64_t samples() const;
  bool is_large() const { return short_batch > 0; }
  bool is_short(int64_t update) const { return is_large() && update % 2 == 1; }
  std::vector<int64_t> parts_of(int64_t update) const;
};

// The small cases, the large ones, and those of the primitives.
std::vector<Case> value_cases();

sdk::Program in_primitives(const sdk::Program& program);

// A model of cases.yaml's `memory`, without weights, data or expected values.
Case memory_case(const std::string& name);

// Each model of the zoo that one of cases.yaml's `zoo` suits, without weights or data.
std::vector<Case> zoo_cases();

}  // namespace trainhost::conformance
