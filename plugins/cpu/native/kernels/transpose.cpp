#include "native/kernels/transpose.hpp"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "native/kernels/transpose.cpp"
#include <hwy/foreach_target.h>

#include "native/kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace trainhost::cpu::kernels::HWY_NAMESPACE {
namespace {

using Square = std::array<Vector, kLanes>;

// log2(lanes) perfect shuffles transpose a square.
template <Index Remaining = kLanes>
HWY_INLINE Square transposed(const Square& square) {
  if constexpr (Remaining == 1) {
    return square;
  } else {
    Square next;
    HWY_UNROLL(8)
    for (Index i = 0; i < kLanes / 2; ++i) {
      next[2 * i] = hn::InterleaveWholeLower(kFloats, square[i], square[i + (kLanes / 2)]);
      next[(2 * i) + 1] = hn::InterleaveWholeUpper(kFloats, square[i], square[i + (kLanes / 2)]);
    }
    return transposed<Remaining / 2>(next);
  }
}

// Inlined twice, so that whole squares lose the tests.
template <class RowAt>
HWY_INLINE void transpose_square(const RowAt& row_at, Index rows, Index columns, Rows out) {
  Square square;
  HWY_UNROLL(16)
  for (Index row = 0; row < kLanes; ++row) {
    if (row >= rows) {
      square[row] = zero();
    } else if (columns == kLanes) {
      square[row] = hn::LoadU(kFloats, row_at(row));
    } else {
      square[row] = hn::LoadN(kFloats, row_at(row), static_cast<size_t>(columns));
    }
  }
  square = transposed(square);
  HWY_UNROLL(16)
  for (Index column = 0; column < kLanes; ++column) {
    if (column < columns) store(square[column], out.data + (column * out.stride));
  }
}

HWY_INLINE void transpose_square(const float* in, Index in_stride, Index rows, Index columns,
                                 Rows out) {
  transpose_square([&](Index row) { return in + (row * in_stride); }, rows, columns, out);
}

void transpose_rows(const float* const* rows, Index count, Index columns, float* out) {
  for (Index column = 0; column < columns; column += kLanes, out += kLanes * kLanes) {
    const auto row_at = [&](Index row) { return rows[row] + column; };
    if (count == kLanes && column + kLanes <= columns) {
      transpose_square(row_at, kLanes, kLanes, {out, kLanes});
    } else {
      transpose_square(row_at, count, std::min(kLanes, columns - column), {out, kLanes});
    }
  }
}

void transpose(const float* in, Index in_stride, Index rows, Index columns, Rows out) {
  for (Index row = 0; row < rows; row += kLanes) {
    for (Index column = 0; column < columns; column += kLanes) {
      const float* from = in + (row * in_stride) + column;
      const Rows to{out.data + (column * out.stride) + row, out.stride};
      if (row + kLanes <= rows && column + kLanes <= columns) {
        transpose_square(from, in_stride, kLanes, kLanes, to);
      } else {
        transpose_square(from, in_stride, rows - row, std::min(kLanes, columns - column), to);
      }
    }
  }
}

// Row by row, since a column's vectors may all fall in one set of the cache.
void into_lanes(const float* in, Index stride, Index samples, Index rows, Index columns,
                Matrix out) {
  const Mask first = first_lanes(1);
  for (Index row = 0; row < rows; row += samples == 1 ? 1 : kLanes) {
    for (Index column = 0; column < columns; ++column) {
      const float* from = in + (column * samples * stride) + row;
      float* to = out.from(row, column).data;
      if (samples == 1) {
        store(hn::IfThenElseZero(first, splat(*from)), to);
      } else {
        transpose_square(from, stride, samples, std::min(kLanes, rows - row), {to, out.row});
      }
    }
  }
}

}  // namespace
}  // namespace trainhost::cpu::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost::cpu::kernels {

HWY_EXPORT(transpose);
HWY_EXPORT(into_lanes);
HWY_EXPORT(transpose_rows);

void transpose_rows(const float* const* rows, Index count, Index columns, float* out) {
  HWY_DYNAMIC_DISPATCH(transpose_rows)(rows, count, columns, out);
}

void into_lanes(const float* in, Index stride, Index samples, Index rows, Index columns,
                const Matrix& out) {
  HWY_DYNAMIC_DISPATCH(into_lanes)(in, stride, samples, rows, columns, out);
}

void transpose(const float* in, Index in_stride, Index rows, Index columns, Rows out) {
  HWY_DYNAMIC_DISPATCH(transpose)(in, in_stride, rows, columns, out);
}

}  // namespace trainhost::cpu::kernels
#endif
