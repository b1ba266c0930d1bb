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
    Sums<TileRows, TileColumns> sums;
    if (accumulate) {
      sums.start_from(to);
    } else if (bias != nullptr) {
      sums.start([&](int r, int /*c*/) HWY_ATTR { return splat(bias[row + r]); });
    } else {
      sums.clear();
    }
    for (Index o = 0; o < outer.count; ++o) {
      const float* scalars = left + (row * rows.left) + (o * outer.left);
      const float* vectors = right + (column * columns.right) + (o * outer.right);
      for (Index i = inner.count; i > 0; --i, scalars += inner.left, vectors += inner.right) {
        const Strided of_row(scalars, rows.left);
        const Strided of_column(vectors, columns.right);
        sums.add([&](int r) HWY_ATTR { return splat(*of_row[r]); },
                 [&](int c) HWY_ATTR { return load(of_column[c]); });
      }
    }
    if (rectifies) sums.rectify();
    sums.store_in(to);
  }
};

struct ByLanes {
  template <int TileRows, int TileColumns>
  HWY_INLINE void tile(Index row, Index column) const {
    const Matrix to = p.out.from(row, column);
    Sums<TileRows, TileColumns> sums;
    p.accumulate ? sums.start_from(to) : sums.clear();
    for (Index i = 0; i < p.inner; ++i) {
      const Strided of_row(p.left.from(row, i).data, p.left.row);
      const Strided of_column(p.right.from(i, column).data, p.right.column);
      sums.add([&](int r) HWY_ATTR { return load(of_row[r]); },
               [&](int c) HWY_ATTR { return load(of_column[c]); });
    }
    sums.store_in(to);
  }

  LaneProduct p;
  Axis rows{p.rows};
  Axis columns{p.columns};
};

void multiply(const Product& whole) {
  if (whole.outer.count == 1 && whole.inner.count <= 2 * kTermsInCache)
    return cover<ByScalars>(whole);
  Product product = whole;
  if (product.outer.left == product.inner.count * product.inner.left &&
      product.outer.right == product.inner.count * product.inner.right)
    product.inner.count *= std::exchange(product.outer.count, 1);
  if (product.outer.count > product.inner.count) std::swap(product.outer, product.inner);
  const Axis outer = product.outer;
  const Axis inner = product.inner;
  if (outer.count * inner.count <= 2 * kTermsInCache) {
    cover<ByScalars>(product);
    return;
  }
  const Index inner_run = std::min(inner.count, std::max<Index>(kTermsInCache / outer.count, 16));
  for (Index first = 0; first < inner.count; first += inner_run) {
    product.left = whole.left + (first * inner.left);
    product.right = whole.right + (first * inner.right);
    product.inner.count = std::min(inner_run, inner.count - first);
    product.rectifies = whole.rectifies && first + inner_run >= inner.count;
    cover<ByScalars>(product);
    product.accumulate = true;
  }
}

void multiply_lanes(const LaneProduct& product) {
  cover<ByLanes>(ByLanes{product});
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
