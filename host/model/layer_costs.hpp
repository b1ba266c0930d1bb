// What each layer costs, and whether its sizes suit matrix units.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <string>
#include <vector>

#include "model/model.hpp"

namespace trainhost {

struct Misalignment {
  std::string what;  // "output channels"
  int64_t size = 0;
  int64_t multiple = 0;
};

struct LayerReview {
  std::string name;
  std::string op;
  sdk::Shape output;
  std::string precision;
  int64_t parameters = 0;
  double multiply_adds = 0;  // of one sample's forward pass
  std::vector<Misalignment> misaligned{};
};

// `precisions` has one for each node. `alignment_bytes` is 0 where nothing needs aligning.
std::vector<LayerReview> review_layers(const sdk::Program& program,
                                       const std::vector<std::string>& precisions,
                                       int64_t alignment_bytes);

// The operations of one sample's forward and backward pass.
double training_flops(const Model& model);

}  // namespace trainhost
