// The step. training.cpp has the tensors that it works on.
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/autograd.h>

#include <cmath>
#include <functional>

#include "layer_clock.hpp"
#include "loss.hpp"
#include "ops.hpp"
#include "precision_guards.hpp"
#include "training.hpp"

namespace trainhost::kit {
namespace {

// As torch.amp.GradScaler's, but the scale stops at 1, where an overflow is no longer its doing.
constexpr double kGrowthInterval = 2000;
constexpr double kOverflowsAtFloor = 8;

at::Tensor is_finite(const at::Tensor& x) {
  return x.sub(x).eq(0);
}

// 1 - beta^count, without the cancellation that float32 would suffer for a beta near 1.
at::Tensor bias_correction(double beta, const at::Tensor& count) {
  return count.mul(std::log(beta)).expm1().neg();
}

at::Tensor momentum_or_one(const at::Tensor& goes, double momentum) {
  return goes.logical_not().to(at::kFloat).masked_fill_(goes, momentum);
}

}  // namespace

void Training::forward_backward(int64_t samples, std::span<const ThGroup> groups,
                                LayerClock* clock) const {
  std::vector<at::Tensor> all = variables();
  std::vector<at::Tensor> leaves;
  for (const Group& group : groups_) {
    if (groups[group.index].frozen != 0) continue;
    for (const size_t member : group.members) {
      leaves.push_back(all[member] = all[member].detach().requires_grad_());
    }
  }
  at::Tensor loss;
  {
    const AutocastGuard autocast(report_.device().type(), precision());
    std::vector<at::Tensor> values = bind_batch(samples);
    ForwardMode mode{groups, counters_, precision() == "fp8", false, may_be_opaque};
    mode.constants = constant_views(program_, constants_);
    if (clock != nullptr) mode.after_node = std::bind_front(&LayerClock::computed, clock);
    run_forward(program_, all, mode, values);
    loss = loss_sum(program_, all, values);
    if (clock != nullptr) clock->computed(program_.nodes.size(), loss);
  }
  at::Tensor factor = controls_[kLossFactor];
  if (!scaler_.empty()) factor = factor.mul(scaler_[0][0]);
  std::vector<at::Tensor> fresh(leaves.size());
  if (loss.requires_grad()) {
    fresh = torch::autograd::grad({loss}, leaves, {factor}, /*retain_graph=*/false,
                                  /*create_graph=*/false, /*allow_unused=*/true);
  }
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (!fresh[i].defined()) fresh[i] = at::zeros_like(leaves[i]);
  }
  if (clock != nullptr) clock->finish();

  const at::Tensor replaces = controls_[kAccumulates].eq(0);
  auto next = fresh.begin();
  for (const Group& group : groups_) {
    if (groups[group.index].frozen != 0) continue;
    std::vector<at::Tensor> parts(group.members.size());
    for (at::Tensor& part : parts) part = std::exchange(*next++, {}).reshape({-1});
    const at::Tensor flat = at::cat(parts);
    if (!scaler_.empty()) flat.div_(scaler_[0]);
    group.gradients.masked_fill_(replaces, 0).add_(flat);
  }
  loss = loss.detach();
  bad_loss_.masked_fill_(replaces, 0).masked_fill_(is_finite(loss).logical_not(), 1);
  report_.copy_(
      at::stack({loss, at::zeros_like(loss), bad_loss_[0].mul(int{TH_OUTCOME_NONFINITE_LOSS})}));
}

void Training::reduce(const SumOverRanks& sum, int64_t own_samples, int64_t all_samples) const {
  for (const Group& group : groups_) {
    if (own_samples == 0) group.gradients.zero_();
    sum(group.gradients);
  }
  std::vector<at::Tensor> parts;
  for (const at::Tensor& buffer : buffers_) {
    if (buffer.defined()) parts.push_back(buffer.view({-1}));
  }
  if (parts.empty()) return;
  // In doubles, the mean of equal floats rounds back to them.
  const at::Tensor mean = at::cat(parts).to(at::kDouble).mul_(own_samples);
  sum(mean);
  mean.div_(all_samples);
  int64_t start = 0;
  for (const at::Tensor& part : parts) {
    part.copy_(mean.narrow(0, start, part.numel()));
    start += part.numel();
  }
}

void Training::run_fused_update() const {
  fused_update(optimizer_, {{groups_.begin(), groups_.end()},
                            controls_.slice(0, kUpdates, kStepControls),
                            controls_.slice(0, kStepControls).view({-1, kGroupControls}),
                            step_counts_,
                            bad_loss_,
                            report_});
  if (scaler_.empty()) return;
  const at::Tensor outcome = report_[2];
  const at::Tensor goes = outcome.eq(int{TH_OUTCOME_DONE}).logical_and(controls_[kUpdates].ne(0));
  outcome.masked_fill_(update_loss_scale(outcome.eq(int{TH_OUTCOME_NONFINITE_GRADIENT}), goes),
                       int{TH_OUTCOME_SKIPPED});
}

void Training::update() const {
  if (fused_update) return run_fused_update();
  at::Tensor squares = at::zeros_like(bad_loss_[0]);
  for (const Group& group : groups_) {
    squares =
        squares.add(group.gradients.square().sum().masked_fill(control(group, kLearns).eq(0), 0));
  }
  const at::Tensor norm = squares.sqrt();
  const at::Tensor good_loss = bad_loss_[0].eq(0);
  const at::Tensor due = controls_[kUpdates].ne(0).logical_and(good_loss);
  const at::Tensor goes = due.logical_and(is_finite(norm));
  const at::Tensor overflowed = due.logical_and(goes.logical_not());
  const at::Tensor clip = controls_[kClipNorm].div(norm.add(1e-6)).clamp_max(1);
  for (const Group& group : groups_) {
    update_group(group, goes.logical_and(control(group, kLearns).ne(0)), clip);
  }

  at::Tensor outcome = at::zeros_like(norm)
                           .masked_fill(good_loss.logical_not(), int{TH_OUTCOME_NONFINITE_LOSS})
                           .masked_fill(overflowed, int{TH_OUTCOME_NONFINITE_GRADIENT});
  if (!scaler_.empty()) {
    outcome = outcome.masked_fill(update_loss_scale(overflowed, goes), int{TH_OUTCOME_SKIPPED});
  }
  report_.copy_(at::stack({report_[0], norm, outcome}));
}

// Where it does not go, the gradient is 0 and each coefficient is the one that changes nothing.
void Training::update_group(const Group& group, const at::Tensor& goes,
                            const at::Tensor& clip) const {
  using Kind = sdk::Optimizer::Kind;
  const at::Tensor gate = goes.to(at::kFloat);
  const at::Tensor rate = control(group, kRate).mul(gate);
  const at::Tensor decay = control(group, kDecay).mul(gate);
  const at::Tensor limit = controls_[kClipValue];
  step_counts_.narrow(0, group.index, 1).add_(goes.to(at::kLong));

  at::Tensor gradient = group.gradients.mul(clip);
  gradient.masked_fill_(goes.logical_not(), 0).clamp_(limit.neg(), limit);
  if (optimizer_.kind == Kind::adamw) {
    group.parameters.mul_(rate.mul(decay).neg().add(1));
  } else {
    gradient.addcmul_(group.parameters, decay);
  }

  if (optimizer_.kind == Kind::sgd) {
    run_sgd(group, goes, rate, gradient);
  } else if (optimizer_.kind == Kind::rmsprop) {
    run_rmsprop(group, goes, rate, gradient);
  } else {
    run_adam(group, goes, rate, gradient);
  }
  if (optimizer_.ema_decay > 0) {
    group.slots.back().lerp_(group.parameters, gate.mul(1 - optimizer_.ema_decay));
  }
}

void Training::run_sgd(const Group& group, const at::Tensor& goes, const at::Tensor& rate,
                       at::Tensor& gradient) const {
  const at::Tensor& velocity = group.slots[0];
  velocity.mul_(momentum_or_one(goes, optimizer_.momentum)).add_(gradient);
  if (optimizer_.nesterov) gradient.add_(velocity, optimizer_.momentum);
  group.parameters.addcmul_(optimizer_.nesterov ? gradient : velocity, rate.neg());
}

void Training::run_rmsprop(const Group& group, const at::Tensor& goes, const at::Tensor& rate,
                           at::Tensor& gradient) const {
  const at::Tensor& square = group.slots[0];
  const at::Tensor& velocity = group.slots[1];
  square.lerp_(gradient.square(), goes.to(at::kFloat).mul(1 - optimizer_.alpha));
  gradient.div_(square.sqrt().add_(optimizer_.eps));
  velocity.mul_(momentum_or_one(goes, optimizer_.momentum)).add_(gradient);
  group.parameters.addcmul_(velocity, rate.neg());
}

void Training::run_adam(const Group& group, const at::Tensor& goes, const at::Tensor& rate,
                        at::Tensor& gradient) const {
  const at::Tensor gate = goes.to(at::kFloat);
  const at::Tensor& mean = group.slots[0];
  const at::Tensor& square = group.slots[1];
  const at::Tensor count = step_counts_[group.index].clamp_min(1).to(at::kFloat);
  mean.lerp_(gradient, gate.mul(1 - optimizer_.beta1));
  square.lerp_(gradient.square_(), gate.mul(1 - optimizer_.beta2));
  gradient.reset();
  const at::Tensor change = square.div(bias_correction(optimizer_.beta2, count));
  change.sqrt_().add_(optimizer_.eps).reciprocal_().mul_(mean);
  group.parameters.addcmul_(change, rate.div(bias_correction(optimizer_.beta1, count)).neg());
}

// Returns whether an overflow is only a skipped update.
at::Tensor Training::update_loss_scale(const at::Tensor& overflowed,
                                       const at::Tensor& succeeded) const {
  const at::Tensor& scale = scaler_[0];
  const at::Tensor& streak = scaler_[1];
  const at::Tensor& at_floor = scaler_[2];
  at_floor.add_(overflowed.logical_and(scale.le(1))).masked_fill_(succeeded, 0);
  streak.add_(succeeded).masked_fill_(overflowed, 0);
  const at::Tensor ripe = streak.ge(kGrowthInterval);
  const at::Tensor grown =
      at::where(ripe.logical_and(is_finite(scale.mul(2))), scale.mul(2), scale);
  scale.copy_(at::where(overflowed, scale.mul(0.5).clamp_min(1), grown));
  streak.masked_fill_(ripe, 0);
  return overflowed.logical_and(at_floor[0].lt(kOverflowsAtFloor));
}

std::vector<at::Tensor> Training::infer(int64_t samples) const {
  std::vector<at::Tensor> values = bind_batch(samples);
  run_forward(program_, variables(),
              {.may_be_opaque = true, .constants = constant_views(program_, constants_)}, values);
  std::vector<at::Tensor> outputs;
  outputs.reserve(program_.outputs.size());
  for (const int32_t output : program_.outputs) outputs.push_back(values[output]);
  return outputs;
}

}  // namespace trainhost::kit
