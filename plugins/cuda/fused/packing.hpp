// Where the kernel keeps each element of a program's variables.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <vector>

namespace trainhost::cuda::fused {

// A node's variables, in quads from the start of the parameters and of the buffers.
struct PackedNode {
  int32_t parameter = 0;
  int32_t parameter_quads = 0;
  int32_t buffer = 0;
};

struct Packing {
  std::vector<PackedNode> nodes;
  // For each variable, the place of each element among the parameters' or the buffers' floats.
  std::vector<std::vector<int32_t>> places;
  std::vector<bool> is_parameter;  // of each variable
  std::vector<int32_t> groups;     // of each quad of parameters
  int32_t buffer_quads = 0;
};

// The smallest nodes come first, so that as many as can be fit in shared memory.
Packing pack_variables(const sdk::Program& program);

}  // namespace trainhost::cuda::fused
