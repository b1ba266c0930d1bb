#include "train/ridge/products.hpp"

#include <algorithm>
#include <array>

#include "base/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "train/ridge/products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace trainhost::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kTileRows = 4;
constexpr int64_t kTileColumns = 3;

// Rows past the end repeat the last one, and their sums are dropped.
template <class Number>
HWY_INLINE void add_tile(MatrixView<const Number> a, MatrixView<const Number> b,
                         MatrixView<double> c, int64_t row, int64_t column, double factor) {
  const hn::ScalableTag<Number> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  std::array<const Number*, kTileRows> left{};
  std::array<const Number*, kTileColumns> right{};
  for (int64_t i = 0; i < kTileRows; ++i) left[i] = a[std::min(row + i, a.rows - 1)].data();
  for (int64_t j = 0; j < kTileColumns; ++j) right[j] = b[std::min(column + j, b.rows - 1)].data();
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array drops a vector's alignment
  hn::Vec<decltype(tag)> sums[kTileRows * kTileColumns];
  for (auto& sum : sums) sum = hn::Zero(tag);
  const auto add = [&](int64_t at, const auto& load) HWY_ATTR {
    for (int64_t i = 0; i < kTileRows; ++i) {
      for (int64_t j = 0; j < kTileColumns; ++j) {
        auto& sum = sums[(i * kTileColumns) + j];
        sum = hn::MulAdd(load(left[i] + at), load(right[j] + at), sum);
      }
    }
  };
  int64_t at = 0;
  for (; at + lanes <= a.columns; at += lanes)
    add(at, [&](const Number* from) HWY_ATTR { return hn::LoadU(tag, from); });
  if (at < a.columns)
    add(at, [&](const Number* from) HWY_ATTR { return hn::LoadN(tag, from, a.columns - at); });
  for (int64_t i = 0; i < kTileRows; ++i) {
    for (int64_t j = 0; j < kTileColumns; ++j) {
      if (row + i < a.rows && column + j < b.rows)
        c[row + i][column + j] += factor * hn::ReduceSum(tag, sums[(i * kTileColumns) + j]);
    }
  }
}

// A run of terms is short enough for the cache, and for a float to keep its sum well.
template <class Number>
void add_panel(MatrixView<const Number> a, MatrixView<const Number> b, MatrixView<double> c,
               double factor) {
  constexpr int64_t kRun = 4096 / sizeof(Number);
  for (int64_t first = 0; first < a.columns; first += kRun) {
    const int64_t end = std::min(first + kRun, a.columns);
    for (int64_t column = 0; column < b.rows; column += kTileColumns) {
      for (int64_t row = 0; row < a.rows; row += kTileRows)
        add_tile(a.with_columns(first, end), b.with_columns(first, end), c, row, column, factor);
    }
  }
}

void add_float_panel(MatrixView<const float> a, MatrixView<const float> b, MatrixView<double> c,
                     double factor) {
  add_panel(a, b, c, factor);
}

void add_double_panel(MatrixView<const double> a, MatrixView<const double> b, MatrixView<double> c,
                      double factor) {
  add_panel(a, b, c, factor);
}

}  // namespace
}  // namespace trainhost::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainhost {
namespace {

HWY_EXPORT(add_float_panel);
HWY_EXPORT(add_double_panel);

template <class Number, class Panel>
void add_panels(MatrixView<const Number> a, MatrixView<const Number> b, MatrixView<double> c,
                const ProductOptions& options, const Panel& add_panel) {
  constexpr int64_t kPanelRows = 48;
  constexpr int64_t kTermsForThreads = 4'000'000;
  const int64_t panels = (a.rows + kPanelRows - 1) / kPanelRows;
  const bool is_small = a.rows * b.rows * a.columns < kTermsForThreads;
  parallel_for(panels, is_small ? 1 : options.threads, [&](size_t index) {
    // A triangle's longest panels come first.
    const int64_t first = (panels - 1 - static_cast<int64_t>(index)) * kPanelRows;
    const int64_t end = std::min(first + kPanelRows, a.rows);
    add_panel(a.with_rows(first, end),
              b.with_rows(0, options.is_lower ? std::min(end, b.rows) : b.rows),
              c.with_rows(first, end), options.factor);
  });
}

}  // namespace

void add_products(MatrixView<const float> a, MatrixView<const float> b, MatrixView<double> c,
                  const ProductOptions& options) {
  add_panels(a, b, c, options, [](auto... all) { HWY_DYNAMIC_DISPATCH(add_float_panel)(all...); });
}

void add_products(MatrixView<const double> a, MatrixView<const double> b, MatrixView<double> c,
                  const ProductOptions& options) {
  add_panels(a, b, c, options, [](auto... all) { HWY_DYNAMIC_DISPATCH(add_double_panel)(all...); });
}

}  // namespace trainhost
#endif
