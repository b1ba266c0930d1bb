// The exponential and what is made of it, within a few roundings of a float.
#if defined(TRAINHOST_KERNELS_EXPONENTIAL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINHOST_KERNELS_EXPONENTIAL_INL
#undef TRAINHOST_KERNELS_EXPONENTIAL_INL
#else
#define TRAINHOST_KERNELS_EXPONENTIAL_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {

// e^x = power * (1 + fraction), for x within ±87.
struct Exponential {
  HWY_INLINE explicit Exponential(Vector given) {
    constexpr float kRounder = 0x1.8p23F;  // a sum with it keeps a whole number, in its low bits
    constexpr float kLog2High = 355.0F / 512;  // of so few bits that its product with n is exact
    constexpr auto kLog2Low = static_cast<float>(std::numbers::ln2 - kLog2High);
    const Vector x = at_most(at_least(given, splat(-87)), splat(87));
    const Vector biased = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder + 127));
    const Vector n = hn::Sub(biased, splat(kRounder + 127));
    const Vector r = hn::NegMulAdd(n, splat(kLog2Low), hn::NegMulAdd(n, splat(kLog2High), x));
    const Vector square = hn::Mul(r, r);
    const Vector high =
        hn::MulAdd(square, splat(1.0F / 720), hn::MulAdd(r, splat(1.0F / 120), splat(1.0F / 24)));
    const Vector low = hn::MulAdd(r, splat(1.0F / 6), splat(0.5F));
    fraction = hn::MulAdd(hn::MulAdd(high, square, low), square, r);
    const hn::RebindToUnsigned<Floats> words;
    power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(words, biased)));
  }

  // e^x + addend, which with -1 is exact near 0.
  HWY_INLINE Vector plus(float addend) const {
    return hn::MulAdd(power, fraction, hn::Add(power, splat(addend)));
  }

  Vector power;
  Vector fraction;
};

HWY_INLINE Vector exp(Vector x) {
  const Exponential e(x);
  return hn::MulAdd(e.power, e.fraction, e.power);
}

HWY_INLINE Vector sigmoid(Vector x) {
  return hn::Div(splat(1), Exponential(hn::Neg(x)).plus(1));
}

HWY_INLINE Vector tanh(Vector x) {
  const Vector excess = Exponential(hn::Add(x, x)).plus(-1);
  return hn::Div(excess, hn::Add(excess, splat(2)));
}

HWY_INLINE Vector softplus(Vector x) {
  return hn::IfThenElse(hn::Le(x, splat(20)), hn::Log1p(kFloats, exp(x)), x);
}

}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
