// Matrices, and the one product that a ridge regression is made of.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace trainhost {

template <class Number>
struct MatrixView {
  Number* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = columns;

  std::span<Number> operator[](int64_t row) const {
    return {data + (row * stride), static_cast<size_t>(columns)};
  }
  MatrixView with_rows(int64_t first, int64_t end) const {
    return {data + (first * stride), end - first, columns, stride};
  }
  MatrixView with_columns(int64_t first, int64_t end) const {
    return {data + first, rows, end - first, stride};
  }
  // NOLINTNEXTLINE(google-explicit-constructor): as a pointer gains const
  operator MatrixView<const Number>() const { return {data, rows, columns, stride}; }
};

template <class Number>
struct DenseMatrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<Number> values = std::vector<Number>(rows * columns);

  MatrixView<Number> view() { return {values.data(), rows, columns}; }
  MatrixView<const Number> view() const { return {values.data(), rows, columns}; }
  std::span<Number> operator[](int64_t row) { return view()[row]; }
  std::span<const Number> operator[](int64_t row) const { return view()[row]; }
};

struct ProductOptions {
  std::optional<int64_t> threads;  // they change no bit
  double factor = 1;
  bool is_lower = false;  // what lies above the diagonal may be left out
};

// Adds factor * dot(a[i], b[j]) to each c[i][j].
void add_products(MatrixView<const float> a, MatrixView<const float> b, MatrixView<double> c,
                  const ProductOptions& options);
void add_products(MatrixView<const double> a, MatrixView<const double> b, MatrixView<double> c,
                  const ProductOptions& options);

}  // namespace trainhost
