#include "native/kernels/functions.hpp"

#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/functions.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

struct Point {
  Vector value;
  Vector slope;
};

// The normal distribution's tail is formula 7.1.26 of Abramowitz and Stegun, good to 1e-7.
HWY_INLINE Point gelu_at(Vector x) {
  const Vector bell = exp(hn::Mul(hn::Mul(x, x), splat(-0.5F)));
  const Vector t =
      hn::Div(splat(1), hn::MulAdd(hn::Abs(x), splat(0.3275911F * 0.70710678F), splat(1)));
  Vector series = splat(1.061405429F);
  for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F})
    series = hn::MulAdd(series, t, splat(term));
  const Vector tail = hn::Mul(hn::Mul(series, t), hn::Mul(bell, splat(0.5F)));
  const Vector below = hn::IfThenElse(hn::Lt(x, zero()), tail, hn::Sub(splat(1), tail));
  return {hn::Mul(x, below), hn::MulAdd(hn::Mul(x, bell), splat(0.39894228F), below)};
}

// Each keeps a NaN, and has PyTorch's slope at its kinks.
template <Function::Kind Kind>
HWY_INLINE Point at(Vector x, Vector parameter) {
  using enum Function::Kind;
  const Vector one = splat(1);
  const Mask negative = hn::Le(x, zero());
  if constexpr (Kind == relu6) {
    const Mask full = hn::Ge(x, splat(6));
    return {hn::IfThenZeroElse(negative, hn::IfThenElse(full, splat(6), x)),
            hn::IfThenZeroElse(hn::Or(negative, full), one)};
  } else if constexpr (Kind == leaky_relu) {
    const Vector slope = hn::IfThenElse(negative, parameter, one);
    return {hn::Mul(x, slope), slope};
  } else if constexpr (Kind == elu) {
    return {hn::IfThenElse(negative, hn::Mul(parameter, Exponential(x).plus(-1)), x),
            hn::IfThenElse(negative, hn::Mul(parameter, exp(x)), one)};
  } else if constexpr (Kind == gelu) {
    return gelu_at(x);
  } else if constexpr (Kind == hardswish) {
    const Vector gate = hn::Clamp(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), zero(), one);
    const Vector slope = hn::MulAdd(x, splat(1.0F / 3), splat(0.5F));
    return {hn::Mul(x, gate), hn::IfThenElse(hn::Lt(hn::Abs(x), splat(3)), slope, gate)};
  } else if constexpr (Kind == softplus) {
    return {HWY_NAMESPACE::softplus(x), HWY_NAMESPACE::sigmoid(x)};
  } else if constexpr (Kind == tanh) {
    const Vector y = HWY_NAMESPACE::tanh(x);
    return {y, hn::NegMulAdd(y, y, one)};
  } else {
    const Vector gate = HWY_NAMESPACE::sigmoid(x);
    const Vector slope = hn::NegMulAdd(gate, gate, gate);
    return Kind == silu ? Point{hn::Mul(x, gate), hn::MulAdd(x, slope, gate)} : Point{gate, slope};
  }
}

// With `inputs`, `to` is their gradients; without, it is the values.
template <Function::Kind Kind>
void run(float parameter, Index count, const float* inputs, float* to) {
  const Vector given = splat(parameter);
  if (inputs == nullptr) {
    for (Index i = 0; i < count * kLanes; i += kLanes)
      store(at<Kind>(load(to + i), given).value, to + i);
    return;
  }
  for (Index i = 0; i < count * kLanes; i += kLanes)
    store(hn::Mul(load(to + i), at<Kind>(load(inputs + i), given).slope), to + i);
}

void apply_slope(Function function, Index count, const float* inputs, float* gradients) {
  static constexpr auto kInstances = []<size_t... Kind>(std::index_sequence<Kind...> /*all*/) {
    return std::array{&run<static_cast<Function::Kind>(Kind)>...};
  }(std::make_index_sequence<static_cast<size_t>(Function::Kind::sigmoid) + 1>());
  kInstances[static_cast<size_t>(function.kind)](function.parameter, count, inputs, gradients);
}

void apply(Function function, Index count, float* values) {
  HWY_NAMESPACE::apply_slope(function, count, nullptr, values);
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(apply);
HWY_EXPORT(apply_slope);

void apply(Function function, Index count, float* values) {
  HWY_DYNAMIC_DISPATCH(apply)(function, count, values);
}

void apply_slope(Function function, Index count, const float* inputs, float* gradients) {
  HWY_DYNAMIC_DISPATCH(apply_slope)(function, count, inputs, gradients);
}

}  // namespace trainhost::cpu::kernels
#endif
