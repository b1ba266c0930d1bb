// A program as a list of stages, each with the activation that it writes.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <deque>
#include <memory>
#include <vector>

#include "native/activation.hpp"
#include "native/plan.hpp"
#include "native/stages/stage.hpp"

namespace trainhost::cpu {

struct Layer {
  Activation out;
  std::unique_ptr<Stage> stage;
  size_t node = 0;         // the input counts as the first node's
  bool is_shared = false;  // it runs on a batch of one sample
  // It writes a gradient into a buffer that one of another size has just had, so that a block of
  // the one overlaps other blocks of the other.
  bool overwrites_other_blocks = false;
  std::vector<int32_t> groups{};  // of its variables and its tail's
};

// In the order of the forward pass; the last gives the program's output. Reserves memory and
// allocates none. Throws TH_UNSUPPORTED, naming the layer that it cannot run.
std::deque<Layer> plan_layers(Plan& plan, const sdk::Program& program);

}  // namespace trainhost::cpu
