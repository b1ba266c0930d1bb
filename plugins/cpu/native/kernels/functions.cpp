#include "native/kernels/functions.hpp"

#include <cmath>
#include <limits>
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

// 1 - erf(x) over exp(-x * x), for x from 0 up: formula 7.1.26 of Abramowitz and Stegun, good to
// 1e-7. `scale` multiplies x first.
HWY_INLINE Vector scaled_erfc(Vector x, float scale) {
  const Vector t = hn::Div(splat(1), hn::MulAdd(x, splat(0.3275911F * scale), splat(1)));
  Vector series = splat(1.061405429F);
  for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F})
    series = hn::MulAdd(series, t, splat(term));
  return hn::Mul(series, t);
}

HWY_INLINE Point gelu_at(Vector x) {
  const Vector bell = exp(hn::Mul(hn::Mul(x, x), splat(-0.5F)));
  const Vector tail = hn::Mul(scaled_erfc(hn::Abs(x), 0.70710678F), hn::Mul(bell, splat(0.5F)));
  const Vector below = hn::IfThenElse(hn::Lt(x, zero()), tail, hn::Sub(splat(1), tail));
  return {hn::Mul(x, below), hn::MulAdd(hn::Mul(x, bell), splat(0.39894228F), below)};
}

// Near 0, where a difference from 1 would be coarse, it is Taylor's series.
HWY_INLINE Point erf_at(Vector x) {
  const Vector square = hn::Mul(x, x);
  const Vector bell = exp(hn::Neg(square));
  const Vector factor = splat(2 * std::numbers::inv_sqrtpi_v<float>);
  const Vector far = hn::CopySign(hn::NegMulAdd(scaled_erfc(hn::Abs(x), 1), bell, splat(1)), x);
  Vector series = splat(-1.0F / 1320);
  for (const float term : {1.0F / 216, -1.0F / 42, 1.0F / 10, -1.0F / 3, 1.0F})
    series = hn::MulAdd(series, square, splat(term));
  return {hn::IfThenElse(hn::Lt(square, splat(0.25F)), hn::Mul(hn::Mul(x, factor), series), far),
          hn::Mul(bell, factor)};
}

// Highway's logarithm and sine have a range. The rare vector that leaves it takes the C library's.
HWY_NOINLINE Vector lane_by_lane(Vector x, float (*function)(float)) {
  HWY_ALIGN std::array<float, kLanes> lanes;
  store(x, lanes.data());
  for (float& lane : lanes) lane = function(lane);
  return load(lanes.data());
}

HWY_INLINE Vector logarithm(Vector x) {
  const Mask is_usual = hn::And(hn::Ge(x, splat(std::numeric_limits<float>::min())),
                                hn::Lt(x, splat(std::numeric_limits<float>::max())));
  return hn::AllTrue(kFloats, is_usual) ? hn::Log(kFloats, x) : lane_by_lane(x, ::logf);
}

HWY_INLINE Vector sine(Vector x, bool is_cosine) {
  if (!hn::AllTrue(kFloats, hn::Lt(hn::Abs(x), splat(30000))))
    return lane_by_lane(x, is_cosine ? ::cosf : ::sinf);
  return is_cosine ? hn::Cos(kFloats, x) : hn::Sin(kFloats, x);
}

// Of the functions whose slope is from their operand. Each keeps a NaN, and has PyTorch's slope at
// its kinks.
template <Function Kind>
HWY_INLINE Point at(Vector x, Vector parameter) {
  using enum Function;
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
            hn::IfThenElse(negative, hn::Mul(parameter, HWY_NAMESPACE::exp(x)), one)};
  } else if constexpr (Kind == gelu) {
    return gelu_at(x);
  } else if constexpr (Kind == erf) {
    return erf_at(x);
  } else if constexpr (Kind == hardswish) {
    const Vector gate = hn::Clamp(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), zero(), one);
    const Vector slope = hn::MulAdd(x, splat(1.0F / 3), splat(0.5F));
    return {hn::Mul(x, gate), hn::IfThenElse(hn::Lt(hn::Abs(x), splat(3)), slope, gate)};
  } else if constexpr (Kind == softplus) {
    return {HWY_NAMESPACE::softplus(x), HWY_NAMESPACE::sigmoid(x)};
  } else {
    static_assert(Kind == silu);
    const Vector gate = HWY_NAMESPACE::sigmoid(x);
    return {hn::Mul(x, gate), hn::MulAdd(x, hn::NegMulAdd(gate, gate, gate), gate)};
  }
}

// `operand(k)` loads one.
template <Function Kind, class Operand>
HWY_INLINE Vector value_of(const Operand& operand, Vector parameter) {
  using enum Function;
  const Vector x = operand(0);
  if constexpr (Kind >= relu6 && Kind <= softplus) return at<Kind>(x, parameter).value;
  if constexpr (Kind == relu) return hn::IfThenZeroElse(hn::Le(x, zero()), x);
  if constexpr (Kind == tanh) return HWY_NAMESPACE::tanh(x);
  if constexpr (Kind == sigmoid) return HWY_NAMESPACE::sigmoid(x);
  if constexpr (Kind == exp) {
    // A square reaches 0 and infinity, which the exponential itself stops short of.
    const Vector root = HWY_NAMESPACE::exp(hn::Mul(x, splat(0.5F)));
    return hn::Mul(root, root);
  }
  if constexpr (Kind == log) return logarithm(x);
  if constexpr (Kind == sqrt) return hn::Sqrt(x);
  if constexpr (Kind == erf) return erf_at(x).value;
  if constexpr (Kind == sin) return sine(x, false);
  if constexpr (Kind == round) return hn::Round(x);
  if constexpr (Kind == plus) return hn::Add(x, operand(1));
  if constexpr (Kind == minus) return hn::Sub(x, operand(1));
  if constexpr (Kind == multiply) return hn::Mul(x, operand(1));
  if constexpr (Kind == divide) return hn::Div(x, operand(1));
  if constexpr (Kind == less) return hn::IfThenElseZero(hn::Lt(x, operand(1)), splat(1));
  if constexpr (Kind == equal) return hn::IfThenElseZero(hn::Eq(x, operand(1)), splat(1));
  if constexpr (Kind == where) return hn::IfThenElse(hn::Eq(x, zero()), operand(2), operand(1));
  return x;
}

// The gradient of operand `Which`, where the result's is `g`. `operand(3)` loads the result.
template <Function Kind, int Which, class Operand>
HWY_INLINE Vector gradient_of(Vector g, const Operand& operand, Vector parameter) {
  using enum Function;
  if constexpr ((Kind >= relu6 && Kind <= softplus) || Kind == erf)
    return hn::Mul(g, at<Kind>(operand(0), parameter).slope);
  if constexpr (Kind == relu) return hn::IfThenZeroElse(hn::Le(operand(3), zero()), g);
  if constexpr (Kind == tanh) return hn::Mul(g, hn::NegMulAdd(operand(3), operand(3), splat(1)));
  if constexpr (Kind == sigmoid)
    return hn::Mul(g, hn::NegMulAdd(operand(3), operand(3), operand(3)));
  if constexpr (Kind == exp) return hn::Mul(g, operand(3));
  if constexpr (Kind == log) return hn::Div(g, operand(0));
  if constexpr (Kind == sqrt) return hn::Div(g, hn::Add(operand(3), operand(3)));
  if constexpr (Kind == sin) return hn::Mul(g, sine(operand(0), true));
  if constexpr (Kind == minus && Which == 1) return hn::Neg(g);
  if constexpr (Kind == multiply) return hn::Mul(g, operand(1 - Which));
  if constexpr (Kind == divide && Which == 0) return hn::Div(g, operand(1));
  if constexpr (Kind == divide && Which == 1)
    return hn::Mul(hn::Neg(g), hn::Div(hn::Div(operand(0), operand(1)), operand(1)));
  if constexpr (Kind == where) {
    const Mask is_false = hn::Eq(operand(0), zero());
    return Which == 1 ? hn::IfThenZeroElse(is_false, g) : hn::IfThenElseZero(is_false, g);
  }
  return g;
}

template <Function Kind>
void run_forward(const Application& application, float* out) {
  const std::array operands = application.operands;
  const Vector parameter = splat(application.parameter);
  const Index end = application.count * kLanes;
  HWY_UNROLL(2)
  for (Index i = 0; i < end; i += kLanes)
    store(value_of<Kind>([&](int k) HWY_ATTR { return load(operands[k] + i); }, parameter),
          out + i);
}

template <Function Kind, int Which>
void run_backward(const Application& application, const Reversal& reversal) {
  if constexpr (Which < operand_count(Kind) && passes_gradient(Kind, Which)) {
    const std::array operands{application.operands[0], application.operands[1],
                              application.operands[2], reversal.result};
    const Vector parameter = splat(application.parameter);
    const Reversal own = reversal;
    const Index end = application.count * kLanes;
    for (Index i = 0; i < end; i += kLanes) {
      const Vector gradient = gradient_of<Kind, Which>(
          load(own.gradient + i), [&](int k) HWY_ATTR { return load(operands[k] + i); }, parameter);
      store(own.accumulate ? hn::Add(load(own.out + i), gradient) : gradient, own.out + i);
    }
  }
}

constexpr size_t kFunctions = static_cast<size_t>(Function::where) + 1;

void apply(const Application& application, float* out) {
  static constexpr auto kInstances = []<size_t... Kind>(std::index_sequence<Kind...> /*all*/) {
    return std::array{&run_forward<static_cast<Function>(Kind)>...};
  }(std::make_index_sequence<kFunctions>());
  kInstances[static_cast<size_t>(application.function)](application, out);
}

void apply_slope(const Application& application, const Reversal& reversal) {
  static constexpr auto kInstances = []<size_t... Case>(std::index_sequence<Case...> /*all*/) {
    return std::array{&run_backward<static_cast<Function>(Case / 3), Case % 3>...};
  }(std::make_index_sequence<3 * kFunctions>());
  kInstances[(3 * static_cast<size_t>(application.function)) + reversal.operand](application,
                                                                                 reversal);
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(apply);
HWY_EXPORT(apply_slope);

void apply(const Application& application, float* out) {
  HWY_DYNAMIC_DISPATCH(apply)(application, out);
}

void apply_slope(const Application& application, const Reversal& reversal) {
  HWY_DYNAMIC_DISPATCH(apply_slope)(application, reversal);
}

}  // namespace trainhost::cpu::kernels
#endif
