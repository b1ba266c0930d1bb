#include "native/kernels/loss.hpp"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/loss.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

using Integers = hn::RebindToSigned<Floats>;

// Replaces logits that are `stride` floats apart by their gradient, and returns each lane's loss.
// Both are 0 outside the `real` lanes.
HWY_INLINE Vector softmax_costs(float* logits, Index classes, Index stride, hn::Vec<Integers> label,
                                Mask real, float factor, float smoothing) {
  const auto is_label = [&](Index c) HWY_ATTR {
    return hn::RebindMask(kFloats, hn::Eq(label, hn::Set(Integers(), static_cast<int32_t>(c))));
  };
  Vector highest = load(logits);
  Vector of_label = zero();
  Vector mean = zero();
  Vector poison = zero();  // 0, or NaN after a logit that Max and Exp would hide
  for (Index c = 0; c < classes; ++c) {
    const Vector x = load(logits + (c * stride));
    highest = hn::Max(highest, x);
    of_label = hn::IfThenElse(is_label(c), x, of_label);
    mean = hn::MulAdd(x, splat(1 / static_cast<float>(classes)), mean);
    poison = hn::MulAdd(x, zero(), poison);
  }
  Vector total = zero();
  for (Index c = 0; c < classes; ++c) {
    const Vector weight = hn::Exp(kFloats, hn::Sub(load(logits + (c * stride)), highest));
    store(weight, logits + (c * stride));
    total = hn::Add(total, weight);
  }
  const float of_others = smoothing / static_cast<float>(classes);
  const Vector reciprocal = hn::Div(splat(1), total);
  for (Index c = 0; c < classes; ++c) {
    const Vector wanted =
        hn::IfThenElse(is_label(c), splat(1 - smoothing + of_others), splat(of_others));
    const Vector error = hn::MulSub(load(logits + (c * stride)), reciprocal, wanted);
    store(hn::IfThenElseZero(real, hn::Mul(error, splat(factor))), logits + (c * stride));
  }
  const Vector expected = hn::MulAdd(hn::Sub(mean, of_label), splat(smoothing), of_label);
  const Vector loss = hn::Add(hn::Log(kFloats, total), hn::Sub(highest, expected));
  return hn::IfThenElseZero(real, hn::Add(loss, poison));
}

float cross_entropy(float* logits, Index classes, const int64_t* labels, Index samples,
                    float factor, float smoothing) {
  std::array<int32_t, kLanes> narrow_labels{};
  for (Index i = 0; i < samples; ++i) narrow_labels[i] = static_cast<int32_t>(labels[i]);
  const auto label = hn::LoadU(Integers(), narrow_labels.data());
  return hn::ReduceSum(kFloats, softmax_costs(logits, classes, kLanes, label, first_lanes(samples),
                                              factor, smoothing));
}

float step_cross_entropy(const Errors& errors, Index classes, float smoothing) {
  const Index stride = errors.count * kLanes;
  Vector sum = zero();
  for (Index i = 0; i < stride; i += kLanes) {
    const Vector label = load(errors.targets + i);
    const Mask real = hn::And(first_lanes(errors.samples), hn::Ge(label, zero()));
    sum = hn::Add(
        sum, softmax_costs(errors.outputs + i, classes, stride, hn::ConvertTo(Integers(), label),
                           real, errors.factor, smoothing));
  }
  return hn::ReduceSum(kFloats, sum);
}

struct Cost {
  Vector loss;
  Vector slope;
};

// `cost` takes an output less its target, and the place of the two.
template <class CostOf>
HWY_INLINE float add_costs(const Errors& errors, const CostOf& cost_of) {
  const Mask real = first_lanes(errors.samples);
  Vector sum = zero();
  for (Index i = 0; i < errors.count * kLanes; i += kLanes) {
    const Cost cost = cost_of(hn::Sub(load(errors.outputs + i), load(errors.targets + i)), i);
    sum = hn::Add(sum, cost.loss);
    store(hn::IfThenElseZero(real, hn::Mul(cost.slope, splat(errors.factor))), errors.outputs + i);
  }
  return hn::ReduceSum(kFloats, hn::IfThenElseZero(real, sum));
}

HWY_INLINE Vector sign(Vector x) {
  return hn::IfThenZeroElse(hn::Eq(x, zero()), hn::CopySignToAbs(splat(1), x));
}

float squared_error(const Errors& errors) {
  return add_costs(errors, [](Vector error, Index /*place*/) HWY_ATTR {
    return Cost{hn::Mul(error, error), hn::Add(error, error)};
  });
}

float absolute_error(const Errors& errors) {
  return add_costs(errors, [](Vector error, Index /*place*/)
                               HWY_ATTR { return Cost{hn::Abs(error), sign(error)}; });
}

float huber(const Errors& errors, float delta) {
  return add_costs(errors, [&](Vector error, Index /*place*/) HWY_ATTR {
    const Vector within = hn::Clamp(error, splat(-delta), splat(delta));
    return Cost{hn::Mul(within, hn::NegMulAdd(within, splat(0.5F), error)), within};
  });
}

float pinball(const Errors& errors, float level) {
  return add_costs(errors, [&](Vector error, Index /*place*/) HWY_ATTR {
    const Vector slope = hn::IfThenElse(hn::Gt(error, zero()), splat(1 - level), splat(-level));
    return Cost{hn::Mul(error, slope), slope};
  });
}

float gaussian_nll(const Errors& errors, float eps) {
  float* spreads = errors.outputs + (errors.count * kLanes);
  const Mask real = first_lanes(errors.samples);
  return add_costs(errors, [&](Vector error, Index place) HWY_ATTR {
    const Vector spread = load(spreads + place);
    const Vector variance = hn::Add(softplus(spread), splat(eps));
    const Vector slope = hn::Div(error, variance);
    const Vector of_variance = hn::Div(hn::NegMulAdd(slope, error, splat(1)), variance);
    const Vector of_spread =
        hn::Mul(hn::Mul(of_variance, sigmoid(spread)), splat(errors.factor / 2));
    store(hn::IfThenElseZero(real, of_spread), spreads + place);
    return Cost{hn::Mul(hn::MulAdd(slope, error, hn::Log(kFloats, variance)), splat(0.5F)), slope};
  });
}

float binary_cross_entropy(const Errors& errors, float smoothing) {
  return add_costs(errors, [&](Vector /*error*/, Index place) HWY_ATTR {
    const Vector logit = load(errors.outputs + place);
    const Vector wanted =
        hn::MulAdd(load(errors.targets + place), splat(1 - smoothing), splat(smoothing / 2));
    return Cost{hn::NegMulAdd(logit, wanted, softplus(logit)), hn::Sub(sigmoid(logit), wanted)};
  });
}

double penalty(const float* weights, Index count, float factor, float* gradients) {
  double total = 0;
  for (Index i = 0; i < count; i += kLanes) {
    const Vector weight = load(weights + i);
    total += hn::ReduceSum(kFloats, hn::MulAdd(weight, weight, hn::Abs(weight)));
    add_to(hn::Mul(hn::MulAdd(weight, splat(2), sign(weight)), splat(factor)), gradients + i);
  }
  return total;
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(cross_entropy);
HWY_EXPORT(squared_error);
HWY_EXPORT(absolute_error);
HWY_EXPORT(huber);
HWY_EXPORT(pinball);
HWY_EXPORT(gaussian_nll);
HWY_EXPORT(binary_cross_entropy);
HWY_EXPORT(step_cross_entropy);
HWY_EXPORT(penalty);

float cross_entropy(float* logits, Index classes, const int64_t* labels, Index samples,
                    float factor, float smoothing) {
  return HWY_DYNAMIC_DISPATCH(cross_entropy)(logits, classes, labels, samples, factor, smoothing);
}

float squared_error(const Errors& errors) {
  return HWY_DYNAMIC_DISPATCH(squared_error)(errors);
}

float absolute_error(const Errors& errors) {
  return HWY_DYNAMIC_DISPATCH(absolute_error)(errors);
}

float huber(const Errors& errors, float delta) {
  return HWY_DYNAMIC_DISPATCH(huber)(errors, delta);
}

float pinball(const Errors& errors, float level) {
  return HWY_DYNAMIC_DISPATCH(pinball)(errors, level);
}

float gaussian_nll(const Errors& errors, float eps) {
  return HWY_DYNAMIC_DISPATCH(gaussian_nll)(errors, eps);
}
float binary_cross_entropy(const Errors& errors, float smoothing) {
  return HWY_DYNAMIC_DISPATCH(binary_cross_entropy)(errors, smoothing);
}
float step_cross_entropy(const Errors& errors, Index classes, float smoothing) {
  return HWY_DYNAMIC_DISPATCH(step_cross_entropy)(errors, classes, smoothing);
}

double penalty(const float* weights, Index count, float factor, float* gradients) {
  return HWY_DYNAMIC_DISPATCH(penalty)(weights, count, factor, gradients);
}

}  // namespace trainhost::cpu::kernels
#endif
