// One parameter's update, as docs/ops.md has it, for the fused backend and for LibTorch's.
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/sdk/optimizer.hpp>

#include <cmath>

#include "quad.hpp"

namespace trainhost::cuda {

using OptimizerKind = sdk::Optimizer::Kind;

// What stays the same for a run. A gain is 1 minus a decay, worked out in doubles.
struct UpdateRule {
  OptimizerKind kind;
  bool nesterov;
  float momentum;
  float mean_gain;
  float square_gain;
  float log_beta1;
  float log_beta2;
  float eps;
  float average_gain;  // 0 without an average
};

inline UpdateRule update_rule(const sdk::Optimizer& optimizer) {
  const auto narrow = [](double value) { return static_cast<float>(value); };
  const bool is_rmsprop = optimizer.kind == OptimizerKind::rmsprop;
  return {.kind = optimizer.kind,
          .nesterov = optimizer.nesterov,
          .momentum = narrow(optimizer.momentum),
          .mean_gain = narrow(1 - optimizer.beta1),
          .square_gain = narrow(1 - (is_rmsprop ? optimizer.alpha : optimizer.beta2)),
          .log_beta1 = narrow(std::log(optimizer.beta1)),
          .log_beta2 = narrow(std::log(optimizer.beta2)),
          .eps = narrow(optimizer.eps),
          .average_gain = optimizer.ema_decay > 0 ? narrow(1 - optimizer.ema_decay) : 0};
}

// What is the same for a group's parameters in one update.
struct GroupUpdate {
  float clip_factor;
  float clip_value;
  float rate;
  float decay;
  float mean_correction;    // Adam's 1 / (1 - beta1^count)
  float square_correction;  // and 1 / (1 - beta2^count)
};

// `count` includes this update. A limit that is not set is the largest float.
TH_KERNEL GroupUpdate group_update(const UpdateRule& rule, float norm, float clip_norm,
                                   float clip_value, float rate, float decay, float count) {
  return {fminf(1, clip_norm / (norm + 1e-6F)),
          clip_value,
          rate,
          decay,
          -1 / expm1f(count * rule.log_beta1),
          -1 / expm1f(count * rule.log_beta2)};
}

TH_KERNEL int outcome_of(bool losses_finite, bool updates, float norm) {
  if (!losses_finite) return TH_OUTCOME_NONFINITE_LOSS;
  return updates && !std::isfinite(norm) ? TH_OUTCOME_NONFINITE_GRADIENT : TH_OUTCOME_DONE;
}

// `first` and `second` are its slots, in the order of sdk::Optimizer's. SGD has only the first.
TH_KERNEL void update_parameter(const UpdateRule& rule, const GroupUpdate& group, float gradient,
                                float& parameter, float& first, float& second) {
  gradient = fminf(fmaxf(gradient * group.clip_factor, -group.clip_value), group.clip_value);
  if (rule.kind == OptimizerKind::adamw) {
    parameter *= 1 - (group.rate * group.decay);
  } else {
    gradient += group.decay * parameter;
  }
  if (rule.kind == OptimizerKind::sgd) {
    first = (rule.momentum * first) + gradient;
    parameter -= group.rate * (rule.nesterov ? gradient + (rule.momentum * first) : first);
  } else if (rule.kind == OptimizerKind::rmsprop) {
    first += rule.square_gain * ((gradient * gradient) - first);
    second = (rule.momentum * second) + (gradient / (sqrtf(first) + rule.eps));
    parameter -= group.rate * second;
  } else {
    first += rule.mean_gain * (gradient - first);
    second += rule.square_gain * ((gradient * gradient) - second);
    parameter -= group.rate * group.mean_correction * first /
                 (sqrtf(second * group.square_correction) + rule.eps);
  }
}

}  // namespace trainhost::cuda
