// Which nodes need no stage of their own, because a later one computes them.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <vector>

#include "native/ops.hpp"

namespace trainhost::cpu {

struct Fusion {
  // Throws TH_UNSUPPORTED, naming the layer that cannot run.
  explicit Fusion(const sdk::Program& program);

  // By node:
  std::vector<const NativeOp*> ops;
  // The node that computes it: the last of its formula, a convolution that it pads, or itself.
  std::vector<Index> hosts;

  // By value:
  std::vector<bool> is_shared;
  std::vector<int32_t> origins;  // the value that it is a reshape of, or itself
  std::vector<Index> producers;  // the node that computes its origin, or -1
  std::vector<Index> readers;    // of an origin and all its reshapes; the loss is one
};

}  // namespace trainhost::cpu
