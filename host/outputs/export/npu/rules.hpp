// Which layers TI's NPU can take, by the guidelines of ModelZoo 1.4. TI's compiler runs the others
// on the CPU, so no rule refuses a model.
#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "model/model.hpp"

namespace trainhost {

struct NpuLayer {
  std::string name;
  std::string op;
  std::vector<std::string> broken_rules{};
  // The rules that one of TI's two guides has and the other waives, and what neither speaks of.
  std::vector<std::string> doubts{};
};

struct NpuReview {
  std::string obstacle;  // why the model has no NPU form; empty if it has one
  std::vector<NpuLayer> layers{};
};

// `program` is quantized and folded.
NpuReview review_for_npu(const sdk::Program& program);
// The same before training, with the widths that the config starts from.
NpuReview review_for_npu(const Model& model, const QuantizationSettings& config);

// A sentence on the whole model, and then one for each layer that may run on the CPU.
std::vector<std::string> npu_findings(const NpuReview& review);
Json npu_json(const NpuReview& review);

// Whether it is a global average pool, or the mean that an imported model has for one.
bool averages_positions(const sdk::Program& program, const sdk::Node& node);
// Whether it adds two values of one shape.
bool adds_branches(const sdk::Program& program, const sdk::Node& node);

}  // namespace trainhost
