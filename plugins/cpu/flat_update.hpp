// The native optimizer's kernels on LibTorch's flat tensors, which spares eager some sixty small
// ops a step.
#pragma once

#include <trainhost/sdk/optimizer.hpp>

#include <cstdint>
#include <vector>

namespace trainhost::cpu {

// kit::UpdateTensors, as pointers. Those of a group are aligned to a vector.
struct FlatUpdate {
  struct Group {
    int32_t index;
    int64_t size;
    float* parameters;
    float* gradients;
    std::vector<float*> slots;
  };

  std::vector<Group> groups;
  const float* step_controls;
  const float* group_controls;
  int64_t* step_counts;
  bool has_bad_loss;
  float* report;
};

void update_flat(const sdk::Optimizer& optimizer, const FlatUpdate& update);

}  // namespace trainhost::cpu
