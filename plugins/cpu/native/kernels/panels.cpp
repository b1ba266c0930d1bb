#include "native/kernels/panels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/panels.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

template <bool Pairs>
HWY_INLINE Vector mul_add(Vector a, Vector b, Vector sum) {
  if constexpr (!Pairs) return hn::MulAdd(a, b, sum);
  const hn::Repartition<hwy::bfloat16_t, Floats> halves;
  Vector rest = zero();
  sum = hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(halves, a), hn::BitCast(halves, b), sum,
                                      rest);
  return HWY_NATIVE_DOT_BF16 != 0 ? sum : hn::RearrangeToOddPlusEven(sum, rest);
}

// Covers the rows from `row` on with the tallest tiles that fit. What is in `out` is added last, so
// that it can arrive from memory meanwhile.
template <int TileRows, int Width, bool Pairs>
HWY_NOINLINE void cover_rows(const PanelProduct& product, Index row) {
  const PanelProduct p = product;
  for (const Index end = row + rows_to_cover(p.rows - row, TileRows); row < end; row += TileRows) {
    const Matrix out{p.out + (row * p.out_step), p.out_step, kLanes};
    for (int r = 0; r < TileRows; ++r) {
      __builtin_prefetch(out.from(r, 0).data, 1);
      __builtin_prefetch(out.from(r, Width - 1).data, 1);
    }
    Sums<TileRows, Width> sums;
    sums.clear();
    for (const Run& run : p.runs) {
      const float* scalars = p.scalars + (row * p.row_step) + run.scalars;
      const float* vectors = p.panel + (run.row * Width * kLanes);
      const float* last = vectors + (run.count * Width * kLanes);
      do {
        const Strided of_row(scalars, p.row_step);
        sums.add([&](int r) HWY_ATTR { return splat(*of_row[r]); },
                 [&](int c) HWY_ATTR { return load(vectors + (c * kLanes)); },
                 [](Vector a, Vector b, Vector sum) HWY_ATTR { return mul_add<Pairs>(a, b, sum); });
        scalars += p.term_step;
        vectors += Width * kLanes;
      } while (vectors != last);
    }
    p.accumulate ? sums.add_into(out) : sums.store_in(out);
  }
  if constexpr (TileRows > 1) {
    if (row < p.rows) cover_rows<lower_tile(TileRows), Width, Pairs>(product, row);
  }
}

template <bool Pairs>
constexpr std::array kByWidth{
    cover_rows<kTileRows[0], 1, Pairs>, cover_rows<kTileRows[1], 2, Pairs>,
    cover_rows<kTileRows[2], 3, Pairs>, cover_rows<kTileRows[3], kTileColumns, Pairs>};

void multiply_panel(const PanelProduct& product) {
  (product.has_pairs ? kByWidth<true> : kByWidth<false>)[product.width - 1](product, 0);
}

Index panel_width() {
  return kTileColumns;
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(multiply_panel);
HWY_EXPORT(panel_width);

void multiply_panel(const PanelProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply_panel)(product);
}

Index panel_width() {
  return HWY_DYNAMIC_DISPATCH(panel_width)();
}

}  // namespace trainhost::cpu::kernels
#endif
