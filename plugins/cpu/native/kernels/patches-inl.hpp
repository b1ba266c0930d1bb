// What the kernels that apply a tail have in common.
#if defined(TRAINHOST_KERNELS_PATCHES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINHOST_KERNELS_PATCHES_INL
#undef TRAINHOST_KERNELS_PATCHES_INL
#else
#define TRAINHOST_KERNELS_PATCHES_INL
#endif

#include "native/kernels/pointwise.hpp"
#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {

struct Rounder {
  HWY_INLINE explicit Rounder(const Grid& grid) : Rounder(splat(grid.step), grid.low, grid.high) {}
  HWY_INLINE Rounder(Vector steps, float lowest, float highest)
      : is_off(hn::Eq(steps, zero())),
        step(steps),
        inverse(hn::IfThenZeroElse(is_off, hn::Div(splat(1), steps))),
        low(splat(lowest)),
        high(splat(highest)) {}

  HWY_INLINE Vector level(Vector x) const { return hn::Round(hn::Mul(x, inverse)); }
  HWY_INLINE Mask is_outside(Vector x) const {
    return hn::Ne(level(x), hn::Clamp(level(x), low, high));
  }
  // A NaN stays one.
  HWY_INLINE Vector rounded(Vector x) const {
    return hn::IfThenElse(is_off, x, hn::Mul(at_most(at_least(level(x), low), high), step));
  }

  Mask is_off;
  Vector step;
  Vector inverse;
  Vector low;
  Vector high;
};

HWY_INLINE void keep_peak(const Grid& grid, Vector peak, Index samples) {
  if (grid.peaks != nullptr)
    store(hn::Max(load(grid.peaks), hn::IfThenElseZero(first_lanes(samples), peak)), grid.peaks);
}

// A channel's ChannelNorm, as vectors.
struct Normalizer {
  HWY_INLINE Normalizer(const ChannelNorm* norms, Index channel)
      : Normalizer(norms == nullptr ? ChannelNorm{0, 1, 0, 0, 0} : norms[channel]) {}
  HWY_INLINE explicit Normalizer(const ChannelNorm& norm)
      : mean(splat(norm.mean)),
        scale(splat(norm.scale)),
        shift(splat(norm.shift)),
        gradient_mean(splat(norm.gradient_mean)),
        slope(splat(norm.gradient_slope)) {}

  HWY_INLINE Vector centred(Vector x) const { return hn::Sub(x, mean); }
  HWY_INLINE Vector forward(Vector centred) const { return hn::MulAdd(centred, scale, shift); }
  HWY_INLINE Vector backward(Vector centred, Vector gradient) const {
    return hn::NegMulAdd(centred, slope, hn::Mul(hn::Sub(gradient, gradient_mean), scale));
  }

  Vector mean;
  Vector scale;
  Vector shift;
  Vector gradient_mean;
  Vector slope;
};

HWY_INLINE void fill(float* to, Index count, Vector value) {
  for (Index p = 0; p < count; ++p) store(value, to + (p * kLanes));
}

// Writes one channel with its margins. `value_at` takes an offset from the start of the channel's
// part of the patch.
template <class ValueAt>
HWY_INLINE void write_channel(const Patch& patch, Index channel, const Margins& margins, Rows out,
                              const ValueAt& value_at) {
  const Vector padding = splat(margins.fill);
  const Index width = margins.before + patch.count + margins.after;
  float* to = out.data + (channel * out.stride);
  for (Index l = 0; l < margins.above; ++l, to += out.line) fill(to, width, padding);
  for (Index l = 0; l < patch.lines; ++l, to += out.line) {
    fill(to, margins.before, padding);
    float* own = to + (margins.before * kLanes);
    const Index start = l * patch.line;
    HWY_UNROLL(2)
    for (Index i = 0; i < patch.count * kLanes; i += kLanes) store(value_at(start + i), own + i);
    fill(own + (patch.count * kLanes), margins.after, padding);
  }
  for (Index l = 0; l < margins.below; ++l, to += out.line) fill(to, width, padding);
}

}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
