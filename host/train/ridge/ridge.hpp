// Ridge regression in closed form, with the penalty that does best on rows that are held out.
#pragma once

#include "train/ridge/products.hpp"

namespace trainhost {

struct RidgeProblem {
  struct Row {
    uint32_t trained_by = 0;  // a bit for each fold
    int64_t held_by = -1;     // the fold that is scored on it, if any
    int64_t slot = 0;         // then, its row in the answers for such rows
  };

  DenseMatrix<float> x;
  DenseMatrix<float> y;
  // What the bias is multiplied by in each row; none for a fit without one. It has no penalty.
  std::vector<float> bias_factors{};
  std::vector<Row> rows{};
  int64_t fitted_rows = 0;  // the first so many; the rest are only held out
  int64_t folds = 0;        // with none, the penalty is a usual one
  // Whether each row may instead be held out by itself, which is exact where features are many.
  bool may_leave_one_out = false;
  std::optional<int64_t> threads{};
};

struct RidgeFit {
  DenseMatrix<double> weights;  // [output][feature]
  std::vector<double> bias;
  double penalty = 0;
  DenseMatrix<float>
      held_out;  // by slot: for each row that a fold holds out, what a fit without it answers
};

// Throws ExitCode::diverged where the features are not finite.
RidgeFit fit_ridge(const RidgeProblem& problem);

// About what that takes on one core, in seconds.
double ridge_seconds(double rows, double features, double outputs, double folds);

}  // namespace trainhost
