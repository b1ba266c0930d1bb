#include "native/kernels/product.hpp"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/product.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

struct ByScalars : Product {
  template <int TileRows, int TileColumns>
  HWY_INLINE void tile(Index row, Index column) const {
    const Matrix to = Matrix{out, rows.out, columns.out}.from(row, column);
    Sums<TileRows, TileColumns> sums([&](int r, int c) HWY_ATTR {
      if (accumulate) return load(to.from(r, c).data);
      return bias == nullptr ? zero() : splat(bias[row + r]);
    });
    for (Index o = 0; o < outer.count; ++o) {
      const float* scalars = left + (row * rows.left) + (o * outer.left);
      const float* vectors = right + (column * columns.right) + (o * outer.right);
      for (Index i = 0; i < inner.count; ++i, scalars += inner.left, vectors += inner.right) {
        sums.add([&](int r) HWY_ATTR { return splat(scalars[r * rows.left]); },
                 [&](int c) HWY_ATTR { return load(vectors + (c * columns.right)); });
      }
    }
    sums.store_in(to);
  }
};

struct ByLanes {
  template <int TileRows, int TileColumns>
  HWY_INLINE void tile(Index row, Index column) const {
    const Matrix to = p.out.from(row, column);
    Sums<TileRows, TileColumns> sums(
        [&](int r, int c) HWY_ATTR { return p.accumulate ? load(to.from(r, c).data) : zero(); });
    for (Index i = 0; i < p.inner; ++i) {
      sums.add([&](int r) HWY_ATTR { return load(p.left.from(row + r, i).data); },
               [&](int c) HWY_ATTR { return load(p.right.from(i, column + c).data); });
    }
    sums.store_in(to);
  }

  LaneProduct p;
  Axis rows{p.rows};
  Axis columns{p.columns};
};

void multiply(const Product& whole) {
  ByScalars product{whole};
  if (product.outer.left == product.inner.count * product.inner.left &&
      product.outer.right == product.inner.count * product.inner.right)
    product.inner.count *= std::exchange(product.outer.count, 1);
  if (product.outer.count > product.inner.count) std::swap(product.outer, product.inner);
  const Axis outer = product.outer;
  const Axis inner = product.inner;
  if (outer.count * inner.count <= 2 * kTermsInCache) {
    cover(product);
    return;
  }
  const Index inner_run = std::min(inner.count, std::max<Index>(kTermsInCache / outer.count, 16));
  for (Index first = 0; first < inner.count; first += inner_run) {
    product.left = whole.left + (first * inner.left);
    product.right = whole.right + (first * inner.right);
    product.inner.count = std::min(inner_run, inner.count - first);
    cover(product);
    product.accumulate = true;
  }
}

void multiply_lanes(const LaneProduct& product) {
  cover(ByLanes{product});
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(multiply);
HWY_EXPORT(multiply_lanes);

void multiply(const Product& product) {
  HWY_DYNAMIC_DISPATCH(multiply)(product);
}

void multiply_lanes(const LaneProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply_lanes)(product);
}

}  // namespace trainhost::cpu::kernels
#endif
