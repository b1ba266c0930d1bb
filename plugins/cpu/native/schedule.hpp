// A program as the stages that it needs, before any has memory.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <optional>
#include <vector>

#include "native/formula.hpp"
#include "native/plan.hpp"
#include "native/stages/stage.hpp"

namespace trainhost::cpu {

// Where a value is: in a stage's activation, or among the variables as scalars.
struct Source {
  sdk::Shape shape;
  Index stage = -1;  // that computes it; -1 for a variable or a constant
  std::optional<Placement> scalars{};
  bool is_parameter = false;
  bool gets_gradient = true;  // from the stage that reads it
  Index channels = 0;         // that the reader needs it to have, if it has such a need
};

struct Scheduled {
  StageMaker* make;
  size_t node_index;
  sdk::Node node;    // as the stage is to read it
  sdk::Shape shape;  // of the output
  // A shared value is computed once, as the one sample of a batch.
  bool is_shared;
  std::vector<Source> inputs{};
  std::vector<Source> weights{};  // that are inputs of the node; or what a publication writes
  Formula formula{};
  Index channels = shape.at(0);  // of its activation
  bool takes_any_channels = true;
  std::vector<size_t> tail{};
  size_t borrowed = 0;     // of the tail's first nodes, from its input's
  bool is_pooled = false;  // a pool is its only reader, and it gets no gradient buffer
};

// In the order of the forward pass; the last gives the program's output. Adds the constants and the
// computed weights to the plan's variables. Throws TH_UNSUPPORTED, naming the layer.
std::vector<Scheduled> schedule(Plan& plan, const sdk::Program& program);

}  // namespace trainhost::cpu
