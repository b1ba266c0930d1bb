// The optimizers, in foreach ops.
#pragma once

#include <ATen/core/Tensor.h>
#include <trainhost/sdk/optimizer.hpp>

#include <vector>

namespace trainhost::kit {

// One group's parameters, and their state in the same order.
struct GroupTensors {
  std::vector<at::Tensor> parameters;
  std::vector<at::Tensor> gradients;
  std::vector<std::vector<at::Tensor>> slots;  // one list an Optimizer::slots entry
};

at::Tensor gradient_norm(const std::vector<at::Tensor>& gradients);

void clip_gradients(const std::vector<at::Tensor>& gradients, const ThStep& step, double norm);

// `count` is the number of this update, from 1. Overwrites the gradients.
void update_group(const sdk::Optimizer& optimizer, const ThGroup& group, int64_t count,
                  const GroupTensors& tensors);

}  // namespace trainhost::kit
