#include "native/kernels/pooling.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/pooling.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

// A NaN wins, so that it reaches the loss.
HWY_INLINE Mask beats(Vector x, Vector best) {
  return hn::Or(hn::Gt(x, best), hn::IsNaN(x));
}

HWY_INLINE Vector window_maximum(const float* window, Index size) {
  Vector best = load(window);
  for (Index k = 1; k < size; ++k) {
    const Vector x = load(window + (k * kLanes));
    best = hn::IfThenElse(beats(x, best), x, best);
  }
  return best;
}

HWY_INLINE Vector window_sum(const float* window, Index size) {
  Vector sum = load(window);
  for (Index k = 1; k < size; ++k) sum = hn::Add(sum, load(window + (k * kLanes)));
  return sum;
}

HWY_INLINE void add_at_maximum(const float* window, Index size, Vector gradient, float* to) {
  const hn::RebindToSigned<Floats> taps;
  Vector best = load(window);
  auto winner = hn::Zero(taps);
  for (int32_t k = 1; k < size; ++k) {
    const Vector x = load(window + (k * kLanes));
    const Mask better = beats(x, best);
    best = hn::IfThenElse(better, x, best);
    winner = hn::IfThenElse(hn::RebindMask(taps, better), hn::Set(taps, k), winner);
  }
  for (int32_t k = 0; k < size; ++k) {
    const Mask won = hn::RebindMask(kFloats, hn::Eq(winner, hn::Set(taps, k)));
    add_to(hn::IfThenElseZero(won, gradient), to + (k * kLanes));
  }
}

// Small windows get their size as a constant, so that their loops unroll.
template <Index Size>
void pool_windows(Pool shape, Rows in, Rows out) {
  const Index size = Size > 0 ? Size : shape.size;
  const Vector share = splat(1.0F / static_cast<float>(size));
  for (Index c = 0; c < shape.channels; ++c) {
    for (Index p = 0; p < shape.outputs; ++p) {
      const float* window = in.data + (c * in.stride) + (p * shape.stride * kLanes);
      store(shape.maximum ? window_maximum(window, size) : hn::Mul(window_sum(window, size), share),
            out.data + (c * out.stride) + (p * kLanes));
    }
  }
}

template <Index Size>
void unpool_windows(Pool shape, Rows in, Rows out_gradient, Rows in_gradient) {
  const Index size = Size > 0 ? Size : shape.size;
  const Vector share = splat(1.0F / static_cast<float>(size));
  for (Index c = 0; c < shape.channels; ++c) {
    float* row = in_gradient.data + (c * in_gradient.stride);
    for (Index p = 0; p < shape.inputs; ++p) store(zero(), row + (p * kLanes));
    for (Index p = 0; p < shape.outputs; ++p) {
      const Vector gradient = load(out_gradient.data + (c * out_gradient.stride) + (p * kLanes));
      const Index start = p * shape.stride * kLanes;
      if (shape.maximum) {
        add_at_maximum(in.data + (c * in.stride) + start, size, gradient, row + start);
      } else {
        const Vector part = hn::Mul(gradient, share);
        for (Index k = 0; k < size; ++k) add_to(part, row + start + (k * kLanes));
      }
    }
  }
}

void pool(const Pool& shape, Rows in, Rows out) {
  auto* run = pool_windows<0>;
  if (shape.size == 2) run = pool_windows<2>;
  if (shape.size == 3) run = pool_windows<3>;
  run(shape, in, out);
}

void unpool(const Pool& shape, Rows in, Rows out_gradient, Rows in_gradient) {
  auto* run = unpool_windows<0>;
  if (shape.size == 2) run = unpool_windows<2>;
  if (shape.size == 3) run = unpool_windows<3>;
  run(shape, in, out_gradient, in_gradient);
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(pool);
HWY_EXPORT(unpool);

void pool(const Pool& shape, Rows in, Rows out) {
  HWY_DYNAMIC_DISPATCH(pool)(shape, in, out);
}

void unpool(const Pool& shape, Rows in, Rows out_gradient, Rows in_gradient) {
  HWY_DYNAMIC_DISPATCH(unpool)(shape, in, out_gradient, in_gradient);
}

}  // namespace trainhost::cpu::kernels
#endif
