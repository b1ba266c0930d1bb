// The update of LibTorch's backends in three kinds of kernel.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <span>

#include "update_rule.hpp"

namespace trainhost::cuda {

inline constexpr int kPartialSums = 256;  // of each group's squared gradients

// kit::UpdateTensors, as pointers into the device's memory.
struct UpdateGroup {
  int32_t index;
  int64_t size;
  float* parameters;
  const float* gradients;
  float* first_slot;
  float* second_slot;  // null for SGD
  float* average;      // null without one
};

struct UpdateControls {
  const float* step;
  const float* groups;
  int32_t group_count;
  int64_t* step_counts;
  const float* bad_loss;
  float* report;
  float* partial_sums;  // kPartialSums for each UpdateGroup
};

cudaError_t launch_update(const UpdateRule& rule, const UpdateControls& controls,
                          std::span<const UpdateGroup> groups, cudaStream_t stream);

}  // namespace trainhost::cuda
