#include "native/kernels/product.hpp"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/product.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

// A tile's sums and one line of operands must fit the registers: 32 of them, or 16 before AVX-512.
constexpr bool kManyRegisters = !HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX3;
constexpr int kTileColumns = kManyRegisters ? 4 : 3;
// A long sum is cut into runs of this many turns, so that a tile's vectors stay in the L1 cache.
constexpr Index kTurnsInCache = 96;

template <int TileRows, int TileColumns>
using Sums = std::array<std::array<Vector, TileColumns>, TileRows>;

template <int TileRows, int TileColumns>
HWY_INLINE void tile(const Product& p, Index row, Index column) {
  float* out = p.out + (row * p.rows.out) + (column * p.columns.out);
  Sums<TileRows, TileColumns> sums;
  for (int r = 0; r < TileRows; ++r) {
    const Vector bias = p.bias == nullptr ? zero() : splat(p.bias[row + r]);
    for (int c = 0; c < TileColumns; ++c) {
      sums[r][c] = p.accumulate ? load(out + (r * p.rows.out) + (c * p.columns.out)) : bias;
    }
  }
  for (Index outer = 0; outer < p.outer.count; ++outer) {
    const float* left = p.left + (row * p.rows.left) + (outer * p.outer.left);
    const float* right = p.right + (column * p.columns.right) + (outer * p.outer.right);
    for (Index inner = 0; inner < p.inner.count; ++inner) {
      std::array<Vector, TileColumns> line;
      for (int c = 0; c < TileColumns; ++c) line[c] = load(right + (c * p.columns.right));
      for (int r = 0; r < TileRows; ++r) {
        const Vector scalar = splat(left[r * p.rows.left]);
        for (int c = 0; c < TileColumns; ++c) sums[r][c] = hn::MulAdd(scalar, line[c], sums[r][c]);
      }
      left += p.inner.left;
      right += p.inner.right;
    }
  }
  for (int r = 0; r < TileRows; ++r) {
    for (int c = 0; c < TileColumns; ++c) {
      store(sums[r][c], out + (r * p.rows.out) + (c * p.columns.out));
    }
  }
}

template <int TileRows, int TileColumns>
HWY_INLINE void tile(const LaneProduct& p, Index row, Index column) {
  Sums<TileRows, TileColumns> sums;
  for (int r = 0; r < TileRows; ++r) {
    for (int c = 0; c < TileColumns; ++c) sums[r][c] = zero();
  }
  const float* left = p.left + (row * p.rows.left);
  const float* right = p.right + (column * p.columns.right);
  for (Index inner = 0; inner < p.inner.count; ++inner) {
    std::array<Vector, TileColumns> line;
    for (int c = 0; c < TileColumns; ++c) line[c] = load(right + (c * p.columns.right));
    for (int r = 0; r < TileRows; ++r) {
      const Vector factor = load(left + (r * p.rows.left));
      for (int c = 0; c < TileColumns; ++c) sums[r][c] = hn::MulAdd(factor, line[c], sums[r][c]);
    }
    left += p.inner.left;
    right += p.inner.right;
  }
  float* out = p.out + (row * p.rows.out) + (column * p.columns.out);
  for (int r = 0; r < TileRows; ++r) {
    for (int c = 0; c < TileColumns; ++c) {
      add_to(sums[r][c], out + (r * p.rows.out) + (c * p.columns.out));
    }
  }
}

// Covers the rows from `row` on with the tallest tiles that fit. It works on a copy of the product,
// so that the compiler knows that no store changes it.
template <int TileRows, int TileColumns, class AnyProduct>
HWY_NOINLINE void strip(const AnyProduct& product, Index row, Index column) {
  const AnyProduct copy = product;
  for (; row + TileRows <= copy.rows.count; row += TileRows) {
    tile<TileRows, TileColumns>(copy, row, column);
  }
  if constexpr (TileRows > 1) {
    if (row < copy.rows.count) strip<TileRows / 2, TileColumns>(product, row, column);
  }
}

template <class AnyProduct>
void cover(const AnyProduct& product) {
  for (Index column = 0; column < product.columns.count;) {
    const Index left = product.columns.count - column;
    // A tile of one column is slow, so the last two share what is left.
    const Index width = left == kTileColumns + 1 ? left / 2 : std::min<Index>(left, kTileColumns);
    if (width == 1) {
      strip<8, 1>(product, 0, column);
    } else if (width == 2) {
      strip<kManyRegisters ? 8 : 4, 2>(product, 0, column);
    } else if (width == 3) {
      strip<4, 3>(product, 0, column);
    } else {
      strip<4, kTileColumns>(product, 0, column);
    }
    column += width;
  }
}

void multiply(const Product& whole) {
  Product product = whole;
  if (product.outer.count > product.inner.count) std::swap(product.outer, product.inner);
  const Axis outer = product.outer;
  const Axis inner = product.inner;
  if (outer.count * inner.count <= 2 * kTurnsInCache) {
    cover(product);
    return;
  }
  const Index inner_run = std::min(inner.count, std::max<Index>(kTurnsInCache / outer.count, 16));
  for (Index first = 0; first < inner.count; first += inner_run) {
    product.left = whole.left + (first * inner.left);
    product.right = whole.right + (first * inner.right);
    product.inner.count = std::min(inner_run, inner.count - first);
    cover(product);
    product.accumulate = true;
  }
}

void multiply_lanes(const LaneProduct& product) {
  cover(product);
}

void add_lane_sums(const float* vectors, Index count, float* sums) {
  for (Index i = 0; i < count; ++i) sums[i] += hn::ReduceSum(kFloats, load(vectors + (i * kLanes)));
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(multiply);
HWY_EXPORT(multiply_lanes);
HWY_EXPORT(add_lane_sums);

void multiply(const Product& product) {
  HWY_DYNAMIC_DISPATCH(multiply)(product);
}

void multiply_lanes(const LaneProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply_lanes)(product);
}

void add_lane_sums(const float* vectors, Index count, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_lane_sums)(vectors, count, sums);
}

}  // namespace trainhost::cpu::kernels
#endif
