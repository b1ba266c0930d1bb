#include "train/ridge/ridge.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "base/failure.hpp"
#include "train/ridge/cholesky.hpp"

namespace trainhost {
namespace {

// In units of the mean eigenvalue of the rows' products, which floats give to about 1e-4.
constexpr std::array kPenalties{300.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001};
constexpr double kUsualPenalty = 3;
constexpr int64_t kAllRows = -1;

using Indices = std::vector<int64_t>;

Indices rows_trained(const RidgeProblem& problem, int64_t fold) {
  Indices rows;
  for (int64_t i = 0; i < problem.fitted_rows; ++i) {
    if (fold == kAllRows || ((problem.rows[i].trained_by >> static_cast<unsigned>(fold)) & 1U) != 0)
      rows.push_back(i);
  }
  return rows;
}

Indices rows_held(const RidgeProblem& problem, int64_t fold) {
  Indices rows;
  for (int64_t i = 0; i < problem.x.rows; ++i) {
    if (problem.rows[i].held_by == fold) rows.push_back(i);
  }
  return rows;
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// For more features than rows: the unknowns are a coefficient for each row.
class Dual {
 public:
  explicit Dual(const RidgeProblem& problem)
      : problem_(problem), products_{problem.x.rows, problem.fitted_rows} {
    add_products(problem.x.view(), problem.x.view().with_rows(0, problem.fitted_rows),
                 products_.view(), {problem.threads, 1, true});
    for (int64_t i = 0; i < problem.fitted_rows; ++i) unit += products_[i][i];
    unit /= static_cast<double>(problem.fitted_rows);
  }

  bool answer_held(double penalty, DenseMatrix<float>& answers) const {
    if (problem_.may_leave_one_out) return leave_one_out(penalty, answers);
    for (int64_t fold = 0; fold < problem_.folds; ++fold) {
      const Indices trained = rows_trained(problem_, fold);
      const Indices held = rows_held(problem_, fold);
      const std::optional<Solution> solution = solve(trained, penalty);
      if (!solution) return false;
      DenseMatrix<double> sums{std::ssize(held), problem_.y.columns};
      add_products(part(held, trained).view(),
                   solution->coefficients.view().with_rows(0, sums.columns), sums.view(),
                   {problem_.threads});
      for (int64_t i = 0; i < sums.rows; ++i) {
        for (int64_t k = 0; k < sums.columns; ++k)
          answers[problem_.rows[held[i]].slot][k] =
              static_cast<float>(sums[i][k] + (solution->bias[k] * factor_of(held[i])));
      }
    }
    return true;
  }

  bool fit(double penalty, RidgeFit& result) const {
    const std::optional<Solution> solution = solve(rows_trained(problem_, kAllRows), penalty);
    if (!solution) return false;
    result.bias = solution->bias;
    constexpr int64_t kRun = 512;  // features whose weights stay in the cache
    for (int64_t first = 0; first < problem_.x.columns; first += kRun) {
      const int64_t end = std::min(first + kRun, problem_.x.columns);
      for (int64_t i = 0; i < problem_.fitted_rows; ++i) {
        const std::span<const float> x = problem_.x[i];
        for (int64_t k = 0; k < problem_.y.columns; ++k) {
          const double coefficient = solution->coefficients[k][i];
          const std::span<double> weights = result.weights[k];
          for (int64_t j = first; j < end; ++j) weights[j] += coefficient * x[j];
        }
      }
    }
    return true;
  }

  double unit = 0;

 private:
  struct Solution {
    Cholesky system;
    DenseMatrix<double> coefficients;  // a row for each output, and then the bias factors' own
    std::vector<double> bias;
    double bias_weight = 0;  // 1 over the product of those factors and their coefficients
  };

  double factor_of(int64_t row) const {
    return problem_.bias_factors.empty() ? 0 : problem_.bias_factors[row];
  }

  DenseMatrix<double> part(const Indices& rows, const Indices& columns) const {
    DenseMatrix<double> own{std::ssize(rows), std::ssize(columns)};
    for (int64_t i = 0; i < own.rows; ++i) {
      for (int64_t j = 0; j < own.columns; ++j)
        own[i][j] = products_[std::max(rows[i], columns[j])][std::min(rows[i], columns[j])];
    }
    return own;
  }

  std::optional<Solution> solve(const Indices& rows, double penalty) const {
    DenseMatrix<double> system = part(rows, rows);
    const int64_t outputs = problem_.y.columns;
    DenseMatrix<double> sides{outputs + 1, system.rows};
    for (int64_t i = 0; i < system.rows; ++i) {
      system[i][i] += penalty;
      for (int64_t k = 0; k < outputs; ++k) sides[k][i] = problem_.y[rows[i]][k];
      sides[outputs][i] = factor_of(rows[i]);
    }
    const std::vector<double> factors(sides[outputs].begin(), sides[outputs].end());
    std::optional<Cholesky> factored = Cholesky::of(std::move(system), problem_.threads);
    if (!factored) return std::nullopt;
    factored->solve(sides.view());
    const double total = dot(factors, sides[outputs]);
    const double bias_weight = total > 0 ? 1 / total : 0;
    std::vector<double> bias(outputs);
    for (int64_t k = 0; k < outputs; ++k) {
      bias[k] = dot(factors, sides[k]) * bias_weight;
      for (int64_t i = 0; i < sides.columns; ++i) sides[k][i] -= bias[k] * sides[outputs][i];
    }
    return Solution{std::move(*factored), std::move(sides), std::move(bias), bias_weight};
  }

  // A row's error in a fit without it is its coefficient over its part of the inverse's diagonal.
  bool leave_one_out(double penalty, DenseMatrix<float>& answers) const {
    const std::optional<Solution> solution = solve(rows_trained(problem_, kAllRows), penalty);
    if (!solution) return false;
    const std::vector<double> diagonal = solution->system.diagonal_of_inverse();
    for (int64_t i = 0; i < problem_.fitted_rows; ++i) {
      if (problem_.rows[i].held_by < 0) continue;
      const double of_bias = solution->coefficients[problem_.y.columns][i];
      const double weight = diagonal[i] - (of_bias * of_bias * solution->bias_weight);
      for (int64_t k = 0; k < problem_.y.columns; ++k)
        answers[problem_.rows[i].slot][k] =
            static_cast<float>(problem_.y[i][k] - (solution->coefficients[k][i] / weight));
    }
    return true;
  }

  const RidgeProblem& problem_;
  DenseMatrix<double> products_;  // of each row with the fitted ones that do not follow it
};

// For more rows than features: the unknowns are the weights, and then the bias.
class Primal {
 public:
  explicit Primal(const RidgeProblem& problem)
      : problem_(problem), size_(problem.x.columns + (problem.bias_factors.empty() ? 0 : 1)) {
    std::map<uint32_t, Indices> alike;
    for (int64_t i = 0; i < problem.fitted_rows; ++i)
      alike[problem.rows[i].trained_by].push_back(i);
    for (const auto& [trained_by, rows] : alike) {
      const DenseMatrix<double>& sums = sums_[trained_by] = sum_products(rows);
      for (int64_t j = 0; j < problem.x.columns; ++j) unit += sums[j][j];
    }
    unit /= static_cast<double>(problem.x.columns);
  }

  bool answer_held(double penalty, DenseMatrix<float>& answers) const {
    for (int64_t fold = 0; fold < problem_.folds; ++fold) {
      const std::optional<DenseMatrix<double>> solution = solve(fold, penalty);
      if (!solution) return false;
      const DenseMatrix<float> weights{
          solution->rows, size_, {solution->values.begin(), solution->values.end()}};
      const Indices held = rows_held(problem_, fold);
      DenseMatrix<float> x{std::ssize(held), size_};
      for (int64_t i = 0; i < x.rows; ++i) {
        std::ranges::copy(problem_.x[held[i]], x[i].begin());
        if (size_ > problem_.x.columns) x[i].back() = problem_.bias_factors[held[i]];
      }
      DenseMatrix<double> sums{x.rows, weights.rows};
      add_products(x.view(), weights.view(), sums.view(), {problem_.threads});
      for (int64_t i = 0; i < x.rows; ++i)
        std::ranges::copy(sums[i], answers[problem_.rows[held[i]].slot].begin());
    }
    return true;
  }

  bool fit(double penalty, RidgeFit& result) const {
    const std::optional<DenseMatrix<double>> solution = solve(kAllRows, penalty);
    for (int64_t k = 0; solution && k < solution->rows; ++k) {
      std::copy_n((*solution)[k].begin(), problem_.x.columns, result.weights[k].begin());
      result.bias.push_back(size_ > problem_.x.columns ? (*solution)[k].back() : 0);
    }
    return solution.has_value();
  }

  double unit = 0;

 private:
  // The features' products with each other, and below those the outputs' with them.
  DenseMatrix<double> sum_products(std::span<const int64_t> rows) const {
    constexpr int64_t kRun = 1008;  // rows, and no power of two, which would crowd the cache's sets
    DenseMatrix<double> sums{size_ + problem_.y.columns, size_};
    DenseMatrix<float> turned{sums.rows, std::min<int64_t>(kRun, std::ssize(rows))};
    for (int64_t count = 0; !rows.empty(); rows = rows.subspan(count)) {
      count = std::min<int64_t>(kRun, std::ssize(rows));
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t j = 0; j < problem_.x.columns; ++j) turned[j][i] = problem_.x[rows[i]][j];
        if (size_ > problem_.x.columns) turned[size_ - 1][i] = problem_.bias_factors[rows[i]];
        for (int64_t k = 0; k < problem_.y.columns; ++k)
          turned[size_ + k][i] = problem_.y[rows[i]][k];
      }
      const MatrixView<float> own = turned.view().with_columns(0, count);
      add_products(own, own.with_rows(0, size_), sums.view(), {problem_.threads, 1, true});
    }
    return sums;
  }

  std::optional<DenseMatrix<double>> solve(int64_t fold, double penalty) const {
    DenseMatrix<double> system{size_, size_};
    DenseMatrix<double> sides{problem_.y.columns, size_};
    for (const auto& [trained_by, sums] : sums_) {
      if (fold != kAllRows && ((trained_by >> static_cast<unsigned>(fold)) & 1U) == 0) continue;
      for (size_t i = 0; i < system.values.size(); ++i) system.values[i] += sums.values[i];
      for (size_t i = 0; i < sides.values.size(); ++i)
        sides.values[i] += sums.values[system.values.size() + i];
    }
    for (int64_t j = 0; j < problem_.x.columns; ++j) system[j][j] += penalty;
    const std::optional<Cholesky> factored = Cholesky::of(std::move(system), problem_.threads);
    if (!factored) return std::nullopt;
    factored->solve(sides.view());
    return sides;
  }

  const RidgeProblem& problem_;
  int64_t size_;
  std::map<uint32_t, DenseMatrix<double>> sums_;  // by the folds that train on their rows
};

double held_error(const RidgeProblem& problem, const DenseMatrix<float>& answers) {
  double total = 0;
  for (int64_t i = 0; i < problem.y.rows; ++i) {
    for (int64_t k = 0; problem.rows[i].held_by >= 0 && k < answers.columns; ++k)
      total += std::pow(answers[problem.rows[i].slot][k] - problem.y[i][k], 2);
  }
  return total;
}

// From the largest penalty down, until the error has risen twice.
template <class Solver>
RidgeFit fit_with(const RidgeProblem& problem) {
  const Solver solver(problem);
  const double unit = solver.unit > 0 ? solver.unit : 1;
  const int64_t held = std::ranges::count_if(
      problem.rows, [](const RidgeProblem::Row& row) { return row.held_by >= 0; });
  RidgeFit result{
      {problem.y.columns, problem.x.columns}, {}, kUsualPenalty * unit, {held, problem.y.columns}};
  DenseMatrix<float> answers = result.held_out;
  double least = INFINITY;
  int rises = 0;
  for (const double penalty : kPenalties) {
    if (problem.folds == 0 || rises == 2 || !solver.answer_held(penalty * unit, answers)) break;
    const double error = held_error(problem, answers);
    rises = error < least ? 0 : rises + 1;
    if (rises > 0) continue;
    least = error;
    result.penalty = penalty * unit;
    std::swap(result.held_out, answers);
  }
  if (!std::isfinite(solver.unit) || !solver.fit(result.penalty, result))
    fail(ExitCode::diverged,
         "the last layer's inputs are NaN or infinite; try dataset.normalize: zscore");
  return result;
}

}  // namespace

RidgeFit fit_ridge(const RidgeProblem& problem) {
  return problem.x.columns > problem.fitted_rows ? fit_with<Dual>(problem)
                                                 : fit_with<Primal>(problem);
}

double ridge_seconds(double rows, double features, double outputs, double folds) {
  constexpr double kFloatTerm = 0.04e-9;
  constexpr double kDoubleTerm = 0.12e-9;
  constexpr double kElement = 4e-9;  // that is gathered, scaled or turned
  const double size = std::min(rows, features);
  const double solves = kPenalties.size() * std::max(folds * (rows < features ? 0.6 : 1), 1.0);
  return (kFloatTerm * rows * features * ((size / 2) + outputs)) +
         (kElement * rows * (features + outputs)) +
         (solves * size * size * ((kDoubleTerm * ((size / 6) + outputs)) + kElement));
}

}  // namespace trainhost
