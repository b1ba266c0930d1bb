#include "native/kernels/pooling.hpp"

#include <algorithm>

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

// Small windows get their size as constants, so that their loops unroll.
template <Index Height, Index Width>
struct Windows {
  // Calls body(the tap's number, its offset).
  template <class Body>
  HWY_INLINE void for_taps(const Body& body) const {
    const Index width = Width > 0 ? Width : shape.across.size;
    for (Index y = 0; y < (Height > 0 ? Height : shape.down.size); ++y) {
      for (Index x = 0; x < width; ++x)
        body(static_cast<int32_t>((y * width) + x), ((y * shape.across.inputs) + x) * kLanes);
    }
  }

  // Calls body(the window's offset, its output's).
  template <class Body>
  HWY_INLINE void for_windows(const Body& body) const {
    Index output = 0;
    for (Index c = 0; c < shape.channels; ++c) {
      for (Index y = 0; y < shape.down.outputs; ++y) {
        Index input =
            ((c * shape.down.inputs) + (y * shape.down.stride)) * shape.across.inputs * kLanes;
        for (Index x = 0; x < shape.across.outputs; ++x) {
          body(input, output);
          input += shape.across.stride * kLanes;
          output += kLanes;
        }
      }
    }
  }

  HWY_INLINE Vector share() const {
    return splat(1 / static_cast<float>(shape.down.size * shape.across.size));
  }

  HWY_INLINE Vector maximum(const float* window) const {
    Vector best = load(window);
    for_taps([&](int32_t tap, Index offset) HWY_ATTR {
      const Vector x = load(window + offset);
      if (tap > 0) best = hn::IfThenElse(beats(x, best), x, best);
    });
    return best;
  }

  HWY_INLINE void add_at_maximum(const float* window, Vector gradient, float* to) const {
    const hn::RebindToSigned<Floats> taps;
    Vector best = load(window);
    auto winner = hn::Zero(taps);
    for_taps([&](int32_t tap, Index offset) HWY_ATTR {
      if (tap == 0) return;
      const Vector x = load(window + offset);
      const Mask better = hn::Gt(x, best);
      best = hn::Max(x, best);
      winner = hn::IfThenElse(hn::RebindMask(taps, better), hn::Set(taps, tap), winner);
    });
    for_taps([&](int32_t tap, Index offset) HWY_ATTR {
      const Mask won = hn::RebindMask(kFloats, hn::Eq(winner, hn::Set(taps, tap)));
      add_to(hn::IfThenElseZero(won, gradient), to + offset);
    });
  }

  HWY_INLINE void share_among_maxima(const float* window, Vector gradient, float* to) const {
    const Vector best = maximum(window);
    Vector count = zero();
    for_taps([&](int32_t /*tap*/, Index offset) HWY_ATTR {
      count = hn::Add(count, hn::IfThenElseZero(hn::Eq(load(window + offset), best), splat(1)));
    });
    const Vector part = hn::Div(gradient, count);
    for_taps([&](int32_t /*tap*/, Index offset) HWY_ATTR {
      add_to(hn::IfThenElseZero(hn::Eq(load(window + offset), best), part), to + offset);
    });
  }

  static void forward(Pool shape, const float* in, float* out) {
    const Windows self{shape};
    if (shape.kind != Pool::Kind::average) {
      self.for_windows([&](Index input, Index output)
                           HWY_ATTR { store(self.maximum(in + input), out + output); });
      return;
    }
    const Vector share = self.share();
    self.for_windows([&](Index input, Index output) HWY_ATTR {
      Vector sum = zero();
      self.for_taps([&](int32_t /*tap*/, Index offset)
                        HWY_ATTR { sum = hn::Add(sum, load(in + input + offset)); });
      store(hn::Mul(sum, share), out + output);
    });
  }

  static void backward(Pool shape, const float* in, const float* out_gradient, float* to) {
    const Windows self{shape};
    const Vector share = self.share();
    std::fill_n(to, shape.channels * shape.down.inputs * shape.across.inputs * kLanes, 0.0F);
    self.for_windows([&](Index input, Index output) HWY_ATTR {
      const Vector gradient = load(out_gradient + output);
      if (shape.kind == Pool::Kind::maximum) {
        self.add_at_maximum(in + input, gradient, to + input);
      } else if (shape.kind == Pool::Kind::shared_maximum) {
        self.share_among_maxima(in + input, gradient, to + input);
      } else {
        const Vector part = hn::Mul(gradient, share);
        self.for_taps([&](int32_t /*tap*/, Index offset)
                          HWY_ATTR { add_to(part, to + input + offset); });
      }
    });
  }

  Pool shape;
};

template <class Body>
void with_windows(const Pool& shape, const Body& body) {
  const Index height = shape.down.size;
  const Index width = shape.across.size;
  if (height == 1 && width == 2) return body(Windows<1, 2>());
  if (height == 1 && width == 3) return body(Windows<1, 3>());
  if (height == 2 && width == 2) return body(Windows<2, 2>());
  body(Windows<0, 0>());
}

void pool(const Pool& shape, const float* in, float* out) {
  with_windows(shape, [&](auto windows) { windows.forward(shape, in, out); });
}

void unpool(const Pool& shape, const float* in, const float* out_gradient, float* in_gradient) {
  with_windows(shape,
               [&](auto windows) { windows.backward(shape, in, out_gradient, in_gradient); });
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(pool);
HWY_EXPORT(unpool);

void pool(const Pool& shape, const float* in, float* out) {
  HWY_DYNAMIC_DISPATCH(pool)(shape, in, out);
}

void unpool(const Pool& shape, const float* in, const float* out_gradient, float* in_gradient) {
  HWY_DYNAMIC_DISPATCH(unpool)(shape, in, out_gradient, in_gradient);
}

}  // namespace trainhost::cpu::kernels
#endif
