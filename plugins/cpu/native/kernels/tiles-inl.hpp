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
// The rows of the tallest tile, by its width less one.
inline constexpr std::array kTileRows =
    kManyRegisters ? std::array{8, 8, 8, 6} : std::array{8, 4, 4, 4};
// A long sum is cut into runs of this many terms, so that a tile's vectors stay in the L1 cache.
inline constexpr Index kTermsInCache = 96;

// Hides where a value comes from. The compiler would else keep each of a tile's addresses in a
// variable of its own, for which there are too few registers.
template <class Value>
HWY_INLINE Value opaque(Value value) {
  asm("" : "+r"(value));
  return value;
}

// Places that are `step` floats apart, from few registers.
class Strided {
 public:
  HWY_INLINE Strided(const float* first, Index step)
      : first_(reinterpret_cast<const char*>(opaque(first))),
        step_(step * Index{sizeof(float)}),
        three_steps_(opaque(3 * step_)) {}

  HWY_INLINE const float* operator[](Index place) const {
    const char* base = place < 4 ? first_ : opaque(first_ + (place / 4 * 4 * step_));
    return reinterpret_cast<const float*>(base +
                                          (place % 4 == 3 ? three_steps_ : place % 4 * step_));
  }

 private:
  const char* first_;
  Index step_;
  Index three_steps_;
};

// The methods take functions of the place in the tile.
template <int TileRows, int TileColumns>
class Sums {
 public:
  template <class Start>
  HWY_INLINE void start(const Start& value) {
    HWY_UNROLL(16)
    for (int r = 0; r < TileRows; ++r) {
      HWY_UNROLL(16)
      for (int c = 0; c < TileColumns; ++c) sums_[r][c] = value(r, c);
    }
  }
  HWY_INLINE void clear() {
    start([](int /*r*/, int /*c*/) HWY_ATTR { return zero(); });
  }
  HWY_INLINE void start_from(const Matrix& earlier) {
    with_places(earlier, [](Vector& sum, const float* place) HWY_ATTR { sum = load(place); });
  }

  template <class Left, class Right>
  HWY_INLINE void add(const Left& left, const Right& right) {
    add(left, right, [](Vector a, Vector b, Vector sum) HWY_ATTR { return hn::MulAdd(a, b, sum); });
  }
  template <class Left, class Right, class MulAdd>
  HWY_INLINE void add(const Left& left, const Right& right, const MulAdd& mul_add) {
    std::array<Vector, TileColumns> line;
    HWY_UNROLL(16)
    for (int c = 0; c < TileColumns; ++c) line[c] = right(c);
    HWY_UNROLL(16)
    for (int r = 0; r < TileRows; ++r) {
      const Vector factor = left(r);
      HWY_UNROLL(16)
      for (int c = 0; c < TileColumns; ++c) sums_[r][c] = mul_add(factor, line[c], sums_[r][c]);
    }
  }

  // With one factor for the whole tile.
  template <class Right>
  HWY_INLINE void add_scaled(Vector factor, const Right& right) {
    start([&](int r, int c) HWY_ATTR { return hn::MulAdd(factor, right(r, c), sums_[r][c]); });
  }

  HWY_INLINE void rectify() {
    start([&](int r, int c) HWY_ATTR { return at_least(sums_[r][c], zero()); });
  }
  HWY_INLINE void store_in(const Matrix& out) {
    with_places(out, [](Vector& sum, float* place) HWY_ATTR { store(sum, place); });
  }
  HWY_INLINE void add_into(const Matrix& out) {
    with_places(out, [](Vector& sum, float* place) HWY_ATTR { add_to(sum, place); });
  }

 private:
  template <class Body>
  HWY_INLINE void with_places(const Matrix& matrix, const Body& body) {
    float* row = matrix.data;
    HWY_UNROLL(16)
    for (int r = 0; r < TileRows; ++r, row += matrix.row) {
      row = opaque(row);
      HWY_UNROLL(16)
      for (int c = 0; c < TileColumns; ++c) body(sums_[r][c], row + (c * matrix.column));
    }
  }

  std::array<std::array<Vector, TileColumns>, TileRows> sums_;
};

// The height of the tiles for the rows that those of `height` leave.
constexpr int lower_tile(int height) {
  return height > 6 ? 6 : (height > 4 ? 4 : height / 2);
}

// How many of the rows to cover with tiles of this height. A tile of 2 rows is slow, so 8 rows are
// not 6 and 2, and 10 are not 8 and 2.
constexpr Index rows_to_cover(Index rows, int height) {
  const Index rest = rows % height;
  return rows - rest - (height > 4 && rest == 2 && rows > height ? height : 0);
}

// Covers the rows from `row` on with the tallest tiles that fit. It works on a copy of the product,
// so that the compiler knows that no store changes it.
template <int TileRows, int TileColumns, class Kind, class Given>
HWY_NOINLINE void panel(const Given& product, Index row, Index column, Index end_column) {
  const Index end_row = row + rows_to_cover(product.rows.count - row, TileRows);
  if (end_row > row) {
    const Kind copy{product};
    for (Index c = column; c < end_column; c += TileColumns) {
      for (Index r = row; r < end_row; r += TileRows)
        copy.template tile<TileRows, TileColumns>(opaque(r), opaque(c));
    }
  }
  if constexpr (TileRows > 1) {
    if (end_row < product.rows.count)
      panel<lower_tile(TileRows), TileColumns, Kind>(product, end_row, column, end_column);
  }
}

template <class Kind, class Given = Kind>
void cover(const Given& product) {
  using PanelKernel = void (*)(const Given&, Index, Index, Index);
  // By width. Each has sums enough to keep the multipliers busy.
  static constexpr std::array<PanelKernel, 4> kTall{
      panel<kTileRows[0], 1, Kind, Given>, panel<kTileRows[1], 2, Kind, Given>,
      panel<kTileRows[2], 3, Kind, Given>, panel<kTileRows[3], kTileColumns, Kind, Given>};
  static constexpr auto kFlat = []<size_t... Width>(std::index_sequence<Width...> /*all*/) {
    return std::array<PanelKernel, sizeof...(Width)>{panel<1, Width + 1, Kind, Given>...};
  }(std::make_index_sequence<9>());
  const Index rows = product.rows.count;
  const Index columns = product.columns.count;
  const PanelKernel* panels = rows == 1 ? kFlat.data() : kTall.data();
  Index widest = rows % 8 == 0 && columns != 4 ? 3 : kTileColumns;
  if (rows == 1) widest = std::ssize(kFlat);
  // A narrow tile is slow, so the last two share what is left.
  const Index rest = columns % widest;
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
