#include "update.hpp"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_addcdiv.h>
#include <ATen/ops/_foreach_addcmul.h>
#include <ATen/ops/_foreach_clamp_max.h>
#include <ATen/ops/_foreach_clamp_min.h>
#include <ATen/ops/_foreach_div.h>
#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_foreach_sqrt.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>

#include <cmath>

namespace trainhost::kit {
namespace {

void sgd(const sdk::Optimizer& optimizer, double rate, const GroupTensors& tensors) {
  const std::vector<at::Tensor>& velocity = tensors.slots[0];
  at::_foreach_mul_(velocity, optimizer.momentum);
  at::_foreach_add_(velocity, tensors.gradients);
  if (optimizer.nesterov) at::_foreach_add_(tensors.gradients, velocity, optimizer.momentum);
  at::_foreach_add_(tensors.parameters, optimizer.nesterov ? tensors.gradients : velocity, -rate);
}

void adam(const sdk::Optimizer& optimizer, double rate, int64_t count,
          const GroupTensors& tensors) {
  const std::vector<at::Tensor>& mean = tensors.slots[0];
  const std::vector<at::Tensor>& square = tensors.slots[1];
  at::_foreach_lerp_(mean, tensors.gradients, 1 - optimizer.beta1);
  at::_foreach_mul_(square, optimizer.beta2);
  at::_foreach_addcmul_(square, tensors.gradients, tensors.gradients, 1 - optimizer.beta2);
  const std::vector<at::Tensor> denominator = at::_foreach_sqrt(square);
  at::_foreach_div_(denominator, std::sqrt(1 - std::pow(optimizer.beta2, count)));
  at::_foreach_add_(denominator, optimizer.eps);
  at::_foreach_addcdiv_(tensors.parameters, mean, denominator,
                        -rate / (1 - std::pow(optimizer.beta1, count)));
}

}  // namespace

at::Tensor gradient_norm(const std::vector<at::Tensor>& gradients) {
  return at::linalg_vector_norm(at::stack(at::_foreach_norm(gradients)));
}

void clip_gradients(const std::vector<at::Tensor>& gradients, const ThStep& step, double norm) {
  if (const double factor = sdk::clip_factor(step, norm); factor < 1) {
    at::_foreach_mul_(gradients, factor);
  }
  if (step.clip_value > 0) {
    at::_foreach_clamp_min_(gradients, -step.clip_value);
    at::_foreach_clamp_max_(gradients, step.clip_value);
  }
}

void update_group(const sdk::Optimizer& optimizer, const ThGroup& group, int64_t count,
                  const GroupTensors& tensors) {
  using Kind = sdk::Optimizer::Kind;
  if (tensors.parameters.empty()) return;
  if (group.weight_decay != 0 && optimizer.kind == Kind::adamw) {
    at::_foreach_mul_(tensors.parameters, 1 - (group.learning_rate * group.weight_decay));
  } else if (group.weight_decay != 0) {
    at::_foreach_add_(tensors.gradients, tensors.parameters, group.weight_decay);
  }
  if (optimizer.kind == Kind::sgd) {
    sgd(optimizer, group.learning_rate, tensors);
  } else {
    adam(optimizer, group.learning_rate, count, tensors);
  }
}

}  // namespace trainhost::kit
