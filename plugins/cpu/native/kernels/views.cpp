#include "native/kernels/views.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/views.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

HWY_FLATTEN void expand(View view, Index first, Index count, const float* viewed, float* dense) {
  view.for_runs(first, count, [&](Index done, Index element, Index run, Index stride) HWY_ATTR {
    const float* from = viewed + (element * kLanes);
    float* to = dense + (done * kLanes);
    for (Index i = 0; i < run; ++i) store(load(from + (i * stride * kLanes)), to + (i * kLanes));
  });
}

template <Fold How>
HWY_INLINE Vector folded(Vector earlier, Vector x) {
  if constexpr (How == Fold::add) return hn::Add(earlier, x);
  if constexpr (How == Fold::maximum)
    return hn::IfThenElse(hn::Or(hn::Gt(x, earlier), hn::IsNaN(x)), x, earlier);
  return x;
}

template <Fold How>
HWY_FLATTEN void fold_runs(View view, Index first, Index count, const float* dense, float* viewed) {
  view.for_runs(first, count, [&](Index done, Index element, Index run, Index stride) HWY_ATTR {
    const float* from = dense + (done * kLanes);
    float* to = viewed + (element * kLanes);
    Index i = 0;
    if (How != Fold::assign && stride == 0 && run >= 4) {
      // Four chains gather less rounding than one, and do not wait for each other.
      std::array<Vector, 4> chains;
      for (; i < 4; ++i) chains[i] = load(from + (i * kLanes));
      for (; i + 4 <= run; i += 4) {
        for (Index k = 0; k < 4; ++k)
          chains[k] = folded<How>(chains[k], load(from + ((i + k) * kLanes)));
      }
      const Vector all =
          folded<How>(folded<How>(chains[0], chains[1]), folded<How>(chains[2], chains[3]));
      store(folded<How>(load(to), all), to);
    }
    for (; i < run; ++i, to += stride * kLanes)
      store(folded<How>(load(to), load(from + (i * kLanes))), to);
  });
}

void fold(Fold how, const View& view, Index first, Index count, const float* dense, float* viewed) {
  static constexpr std::array kInstances{fold_runs<Fold::assign>, fold_runs<Fold::add>,
                                         fold_runs<Fold::maximum>};
  kInstances[static_cast<size_t>(how)](view, first, count, dense, viewed);
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(expand);
HWY_EXPORT(fold);

View::View(std::span<const int64_t> sizes, std::span<const int64_t> strides) {
  for (size_t dim = sizes.size(); dim-- > 0;) {
    if (sizes[dim] == 1) continue;
    if (sizes_[rank_ - 1] == 1) {
      strides_[0] = strides[dim];
    } else if (strides[dim] != sizes_[rank_ - 1] * strides_[rank_ - 1]) {
      sizes_.at(rank_) = 1;
      strides_[rank_++] = strides[dim];
    }
    sizes_[rank_ - 1] *= sizes[dim];
  }
}

void expand(const View& view, Index first, Index count, const float* viewed, float* dense) {
  HWY_DYNAMIC_DISPATCH(expand)(view, first, count, viewed, dense);
}

void fold(Fold how, const View& view, Index first, Index count, const float* dense, float* viewed) {
  HWY_DYNAMIC_DISPATCH(fold)(how, view, first, count, dense, viewed);
}

}  // namespace trainhost::cpu::kernels
#endif
