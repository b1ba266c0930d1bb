// Covers a product's output with register tiles. A kind of product has `rows` and `columns`, and
// computes a tile with its member tile<Rows, Columns>(row, column).
#if defined(TRAINHOST_KERNELS_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TRAINHOST_KERNELS_TILES_INL
#undef TRAINHOST_KERNELS_TILES_INL
#else
#define TRAINHOST_KERNELS_TILES_INL
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {

// A tile's sums and one line of operands must fit the registers: 32 of them, or 16 before AVX-512.
inline constexpr bool kManyRegisters = !HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX3;
inline constexpr int kTileColumns = kManyRegisters ? 4 : 3;
// A long sum is cut into runs of this many terms, so that a tile's vectors stay in the L1 cache.
inline constexpr Index kTermsInCache = 96;

// Each method takes functions of the place in the tile.
template <int TileRows, int TileColumns>
class Sums {
 public:
  template <class Start>
  HWY_INLINE explicit Sums(const Start& start) {
    HWY_UNROLL(16)
    for (int r = 0; r < TileRows; ++r) {
      HWY_UNROLL(16)
      for (int c = 0; c < TileColumns; ++c) sums_[r][c] = start(r, c);
    }
  }

  template <class Left, class Right>
  HWY_INLINE void add(const Left& left, const Right& right) {
    std::array<Vector, TileColumns> line;
    HWY_UNROLL(16)
    for (int c = 0; c < TileColumns; ++c) line[c] = right(c);
    HWY_UNROLL(16)
    for (int r = 0; r < TileRows; ++r) {
      const Vector factor = left(r);
      HWY_UNROLL(16)
      for (int c = 0; c < TileColumns; ++c) sums_[r][c] = hn::MulAdd(factor, line[c], sums_[r][c]);
    }
  }

  HWY_INLINE void store_in(const Matrix& out, bool accumulate = false) const {
    HWY_UNROLL(16)
    for (int r = 0; r < TileRows; ++r) {
      HWY_UNROLL(16)
      for (int c = 0; c < TileColumns; ++c) {
        float* to = out.from(r, c).data;
        store(accumulate ? hn::Add(load(to), sums_[r][c]) : sums_[r][c], to);
      }
    }
  }

 private:
  std::array<std::array<Vector, TileColumns>, TileRows> sums_;
};

// Covers the rows from `row` on with the tallest tiles that fit. It works on a copy of the product,
// so that the compiler knows that no store changes it.
template <int TileRows, int TileColumns, class Kind>
HWY_NOINLINE void panel(const Kind& product, Index row, Index column, Index end_column) {
  const Kind copy = product;
  const Index end_row = row + ((copy.rows.count - row) / TileRows * TileRows);
  for (Index c = column; c < end_column; c += TileColumns) {
    for (Index r = row; r < end_row; r += TileRows) copy.template tile<TileRows, TileColumns>(r, c);
  }
  if constexpr (TileRows > 1) {
    if (end_row < copy.rows.count)
      panel<TileRows / 2, TileColumns>(product, end_row, column, end_column);
  }
}

template <class Kind>
void cover(const Kind& product) {
  using PanelKernel = void (*)(const Kind&, Index, Index, Index);
  // By width. Each has sums enough to keep the multipliers busy.
  static constexpr std::array<PanelKernel, 4> kTall{
      panel<8, 1, Kind>, panel < kManyRegisters ? 8 : 4, 2, Kind >,
      panel<4, 3, Kind>, panel<4, kTileColumns, Kind>};
  static constexpr auto kFlat = []<size_t... Width>(std::index_sequence<Width...> /*all*/) {
    return std::array<PanelKernel, sizeof...(Width)>{panel<1, Width + 1, Kind>...};
  }(std::make_index_sequence<9>());
  const bool is_flat = product.rows.count == 1;
  const PanelKernel* panels = is_flat ? kFlat.data() : kTall.data();
  const Index widest = is_flat ? std::ssize(kFlat) : kTileColumns;
  const Index columns = product.columns.count;
  // A narrow tile is slow, so the last two share what is left.
  const Index rest = is_flat ? columns % widest : columns % kTileColumns;
  const bool shares = columns > widest && rest > 0 && 2 * rest < widest;
  Index column = columns - rest - (shares ? widest : 0);
  if (column > 0) panels[widest - 1](product, 0, 0, column);
  if (shares) {
    const Index width = (widest + rest) / 2;
    panels[width - 1](product, 0, column, column + width);
    column += width;
  }
  if (column < columns) panels[columns - column - 1](product, 0, column, columns);
}

}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
