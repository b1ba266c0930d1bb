#include "native/kernels/optimizer.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/optimizer.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector effective_gradient(const GradientRule& rule, Vector gradient, Vector parameter) {
  const Vector clipped =
      hn::Clamp(hn::Mul(gradient, splat(rule.scale)), splat(-rule.limit), splat(rule.limit));
  return hn::MulAdd(parameter, splat(rule.decay), clipped);
}

void sgd_update(Sgd rule, Index count, float* parameters, const float* gradients, float* velocity) {
  for (Index i = 0; i < count; i += kLanes) {
    const Vector parameter = load(parameters + i);
    const Vector gradient = effective_gradient(rule.gradient, load(gradients + i), parameter);
    const Vector moved = hn::MulAdd(load(velocity + i), splat(rule.momentum), gradient);
    const Vector step = rule.nesterov ? hn::MulAdd(moved, splat(rule.momentum), gradient) : moved;
    store(moved, velocity + i);
    store(hn::NegMulAdd(step, splat(rule.rate), parameter), parameters + i);
  }
}

void adam_update(Adam rule, Index count, float* parameters, const float* gradients, float* mean,
                 float* square) {
  for (Index i = 0; i < count; i += kLanes) {
    const Vector parameter = hn::Mul(load(parameters + i), splat(rule.shrink));
    const Vector gradient = effective_gradient(rule.gradient, load(gradients + i), parameter);
    const Vector old_mean = load(mean + i);
    const Vector first = hn::MulAdd(hn::Sub(gradient, old_mean), splat(rule.mean_gain), old_mean);
    const Vector second = hn::MulAdd(hn::Mul(gradient, splat(rule.square_gain)), gradient,
                                     hn::Mul(load(square + i), splat(rule.beta2)));
    const Vector spread = hn::MulAdd(hn::Sqrt(second), splat(rule.root_scale), splat(rule.eps));
    store(first, mean + i);
    store(second, square + i);
    store(hn::NegMulAdd(hn::Div(first, spread), splat(rule.step_size), parameter), parameters + i);
  }
}

void rmsprop_update(RmsProp rule, Index count, float* parameters, const float* gradients,
                    float* square, float* velocity) {
  for (Index i = 0; i < count; i += kLanes) {
    const Vector parameter = load(parameters + i);
    const Vector gradient = effective_gradient(rule.gradient, load(gradients + i), parameter);
    const Vector second = hn::MulAdd(hn::Mul(gradient, splat(rule.square_gain)), gradient,
                                     hn::Mul(load(square + i), splat(rule.alpha)));
    const Vector moved = hn::MulAdd(load(velocity + i), splat(rule.momentum),
                                    hn::Div(gradient, hn::Add(hn::Sqrt(second), splat(rule.eps))));
    store(second, square + i);
    store(moved, velocity + i);
    store(hn::NegMulAdd(moved, splat(rule.rate), parameter), parameters + i);
  }
}

void follow(const float* values, Index count, float gain, float* average) {
  for (Index i = 0; i < count; i += kLanes) {
    const Vector old = load(average + i);
    store(hn::MulAdd(hn::Sub(load(values + i), old), splat(gain), old), average + i);
  }
}

void add_array(const float* from, Index count, float* to) {
  for (Index i = 0; i < count; i += kLanes) add_to(load(from + i), to + i);
}

double sum_of_squares(const float* values, Index count) {
  constexpr Index kRun = 32 * kLanes;  // short enough for a float sum
  double total = 0;
  for (Index first = 0; first < count; first += kRun) {
    Vector sum = zero();
    for (Index i = first; i < std::min(first + kRun, count); i += kLanes) {
      sum = hn::MulAdd(load(values + i), load(values + i), sum);
    }
    total += hn::ReduceSum(kFloats, sum);
  }
  return total;
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(sgd_update);
HWY_EXPORT(adam_update);
HWY_EXPORT(rmsprop_update);
HWY_EXPORT(follow);
HWY_EXPORT(add_array);
HWY_EXPORT(sum_of_squares);

void sgd_update(const Sgd& rule, Index count, float* parameters, const float* gradients,
                float* velocity) {
  HWY_DYNAMIC_DISPATCH(sgd_update)(rule, count, parameters, gradients, velocity);
}

void adam_update(const Adam& rule, Index count, float* parameters, const float* gradients,
                 float* mean, float* square) {
  HWY_DYNAMIC_DISPATCH(adam_update)(rule, count, parameters, gradients, mean, square);
}

void rmsprop_update(const RmsProp& rule, Index count, float* parameters, const float* gradients,
                    float* square, float* velocity) {
  HWY_DYNAMIC_DISPATCH(rmsprop_update)(rule, count, parameters, gradients, square, velocity);
}

void follow(const float* values, Index count, float gain, float* average) {
  HWY_DYNAMIC_DISPATCH(follow)(values, count, gain, average);
}

void add_array(const float* from, Index count, float* to) {
  HWY_DYNAMIC_DISPATCH(add_array)(from, count, to);
}

double sum_of_squares(const float* values, Index count) {
  return HWY_DYNAMIC_DISPATCH(sum_of_squares)(values, count);
}

}  // namespace trainhost::cpu::kernels
#endif
