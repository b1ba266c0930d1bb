#include "train/ridge/cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace trainhost {
namespace {

constexpr int64_t kBlock = 12;

}  // namespace

void Cholesky::eliminate(MatrixView<double> rows, int64_t first, int64_t end,
                         bool is_backward) const {
  const int64_t from = is_backward ? end : 0;
  const int64_t to = is_backward ? factor_.rows : first;
  add_products(rows.with_columns(from, to),
               factor_.view().with_rows(first, end).with_columns(from, to),
               rows.with_columns(first, end), {threads_, -1});
}

void Cholesky::substitute(std::span<double> row, int64_t first, int64_t end,
                          bool is_backward) const {
  for (int64_t step = 0; step < end - first; ++step) {
    const int64_t j = is_backward ? end - 1 - step : first + step;
    const std::span<const double> own = factor_[j];
    double rest = row[j];
    for (int64_t k = is_backward ? j + 1 : first; k < (is_backward ? end : j); ++k)
      rest -= row[k] * own[k];
    row[j] = rest / own[j];
  }
}

std::optional<Cholesky> Cholesky::of(DenseMatrix<double> matrix, std::optional<int64_t> threads) {
  Cholesky result(std::move(matrix), threads);
  const MatrixView<double> factor = result.factor_.view();
  for (int64_t first = 0; first < factor.rows; first += kBlock) {
    const int64_t end = std::min(first + kBlock, factor.rows);
    result.eliminate(factor.with_rows(first, factor.rows), first, end, false);
    for (int64_t i = first; i < factor.rows; ++i) {
      const std::span<double> row = factor[i];
      result.substitute(row, first, std::min(i, end), false);
      if (i >= end) continue;
      for (int64_t k = first; k < i; ++k) row[i] -= row[k] * row[k];
      if (!(row[i] > 0)) return std::nullopt;
      row[i] = std::sqrt(row[i]);
    }
    for (int64_t i = first; i < factor.rows; ++i) {
      for (int64_t j = first; j < std::min(i, end); ++j) factor[j][i] = factor[i][j];
    }
  }
  return result;
}

void Cholesky::solve(MatrixView<double> rows) const {
  const int64_t blocks = (factor_.rows + kBlock - 1) / kBlock;
  for (const bool is_backward : {false, true}) {
    for (int64_t step = 0; step < blocks; ++step) {
      const int64_t first = (is_backward ? blocks - 1 - step : step) * kBlock;
      const int64_t end = std::min(first + kBlock, factor_.rows);
      eliminate(rows, first, end, is_backward);
      for (int64_t i = 0; i < rows.rows; ++i) substitute(rows[i], first, end, is_backward);
    }
  }
}

// The rows of the identity, solved forward, are the columns of the factor's inverse.
std::vector<double> Cholesky::diagonal_of_inverse() const {
  const int64_t size = factor_.rows;
  DenseMatrix<double> inverse{size, size};
  for (int64_t i = 0; i < size; ++i) inverse[i][i] = 1;
  for (int64_t first = 0; first < size; first += kBlock) {
    const int64_t end = std::min(first + kBlock, size);
    eliminate(inverse.view().with_rows(0, end), first, end, false);
    for (int64_t i = 0; i < end; ++i) substitute(inverse[i], first, end, false);
  }
  std::vector<double> diagonal(size);
  for (int64_t i = 0; i < size; ++i)
    diagonal[i] = std::inner_product(inverse[i].begin(), inverse[i].end(), inverse[i].begin(), 0.0);
  return diagonal;
}

}  // namespace trainhost
