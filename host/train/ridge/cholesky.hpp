// Cholesky's factorisation, by blocks. A LAPACK would be larger than all the rest of the host.
#pragma once

#include "train/ridge/products.hpp"

namespace trainhost {

class Cholesky {
 public:
  // Of a symmetric matrix, whose lower triangle is read. Empty unless it is positive definite.
  static std::optional<Cholesky> of(DenseMatrix<double> matrix, std::optional<int64_t> threads);

  // Multiplies each row by the matrix's inverse.
  void solve(MatrixView<double> rows) const;
  std::vector<double> diagonal_of_inverse() const;

 private:
  Cholesky(DenseMatrix<double> matrix, std::optional<int64_t> threads)
      : factor_(std::move(matrix)), threads_(threads) {}

  // Takes the columns that are solved already out of those from `first` to `end`.
  void eliminate(MatrixView<double> rows, int64_t first, int64_t end, bool is_backward) const;
  // Solves one row's columns from `first` to `end`.
  void substitute(std::span<double> row, int64_t first, int64_t end, bool is_backward) const;

  DenseMatrix<double> factor_;  // the lower factor, mirrored above the diagonal
  std::optional<int64_t> threads_;
};

}  // namespace trainhost
