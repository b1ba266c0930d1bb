// The vector type. Highway includes a kernel file, and this one with it, once an instruction set.
#if defined(TRAINHOST_KERNELS_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINHOST_KERNELS_VECTOR_INL
#undef TRAINHOST_KERNELS_VECTOR_INL
#else
#define TRAINHOST_KERNELS_VECTOR_INL
#endif

#include <hwy/highway.h>

#include "native/kernels/layout.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
using Mask = hn::Mask<Floats>;

inline constexpr Floats kFloats;
inline constexpr auto kLanes = static_cast<Index>(hn::MaxLanes(kFloats));
inline constexpr bool kIsX86Vector = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2;

HWY_INLINE Vector load(const float* from) {
  return hn::Load(kFloats, from);
}
HWY_INLINE void store(Vector value, float* to) {
  hn::Store(value, kFloats, to);
}
HWY_INLINE Vector splat(float value) {
  return hn::Set(kFloats, value);
}
HWY_INLINE Vector zero() {
  return hn::Zero(kFloats);
}
HWY_INLINE void add_to(Vector value, float* to) {
  store(hn::Add(load(to), value), to);
}
// These two keep a NaN in x, which must not pass for a number and hide a divergence. x86's maximum
// and minimum give their second operand then.
HWY_INLINE Vector at_least(Vector x, Vector low) {
  return kIsX86Vector ? hn::Max(low, x) : hn::IfThenElse(hn::Le(x, low), low, x);
}
HWY_INLINE Vector at_most(Vector x, Vector high) {
  return kIsX86Vector ? hn::Min(high, x) : hn::IfThenElse(hn::Ge(x, high), high, x);
}
HWY_INLINE Mask first_lanes(Index count) {
  return hn::FirstN(kFloats, static_cast<size_t>(count));
}

}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
