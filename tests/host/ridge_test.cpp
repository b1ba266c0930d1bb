// Ridge regression against its normal equations, which are solved anew for each row that is held
// out.
#include "train/ridge/ridge.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "base/random.hpp"

namespace trainhost::testing {
namespace {

using Equations = std::vector<std::vector<long double>>;

// One output's weights and then its bias, by Gauss and Jordan's elimination.
std::vector<long double> solve_plainly(const RidgeProblem& problem,
                                       const std::vector<int64_t>& rows, int64_t output,
                                       double penalty) {
  const int64_t features = problem.x.columns;
  const int64_t size = features + 1;
  Equations system(size, std::vector<long double>(size + 1));
  for (const int64_t row : rows) {
    std::vector<long double> own(problem.x[row].begin(), problem.x[row].end());
    own.insert(own.end(), {problem.bias_factors.empty() ? 0 : problem.bias_factors[row],
                           problem.y[row][output]});
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t j = 0; j <= size; ++j) system[i][j] += own[i] * own[j];
    }
  }
  for (int64_t i = 0; i < size; ++i)
    system[i][i] += i < features || problem.bias_factors.empty() ? penalty : 0;
  std::vector<long double> solution;
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t other = 0; other < size; ++other) {
      const long double factor = other == i ? 0 : system[other][i] / system[i][i];
      for (int64_t j = 0; j <= size; ++j) system[other][j] -= factor * system[i][j];
    }
  }
  solution.reserve(size);
  for (int64_t i = 0; i < size; ++i) solution.push_back(system[i][size] / system[i][i]);
  return solution;
}

RidgeProblem drawn_problem(uint64_t seed) {
  Random random(seed, Random::Purpose::generated_data, 0);
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random.below(high - low));
  };
  RidgeProblem problem;
  problem.may_leave_one_out = seed % 3 == 0;
  problem.fitted_rows = between(6, 60);
  const int64_t rows = problem.fitted_rows + (problem.may_leave_one_out ? 0 : between(0, 9));
  problem.x = {rows, between(1, 60)};
  problem.y = {rows, between(1, 5)};
  problem.folds = 3;
  for (float& value : problem.x.values) value = static_cast<float>(random.normal());
  for (int64_t i = 0; i < rows; ++i) {
    for (float& value : problem.y[i])
      value = static_cast<float>(1 + problem.x[i][0] + random.normal());
    problem.rows.push_back({~(1U << static_cast<unsigned>(i % 3)), i % 3, i});
    if (seed % 4 != 0) problem.bias_factors.push_back(static_cast<float>(random.uniform(0.5, 2)));
  }
  return problem;
}

TEST(Ridge, GivesTheNormalEquationsWeightsAndHeldOutAnswers) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const RidgeProblem problem = drawn_problem(seed);
    const RidgeFit fit = fit_ridge(problem);
    const int64_t output = problem.y.columns - 1;
    const bool leaves_one = problem.may_leave_one_out && problem.x.columns > problem.fitted_rows;
    const auto solve_without = [&](int64_t held) {
      std::vector<int64_t> rows;
      for (int64_t i = 0; i < problem.fitted_rows; ++i) {
        if (held < 0 || (leaves_one ? i != held : i % 3 != held % 3)) rows.push_back(i);
      }
      return solve_plainly(problem, rows, output, fit.penalty);
    };
    const std::vector<long double> whole = solve_without(-1);
    for (int64_t j = 0; j < problem.x.columns; ++j)
      EXPECT_NEAR(fit.weights[output][j], whole[j], 1e-4);
    EXPECT_NEAR(fit.bias[output], whole.back(), 1e-4);
    for (int64_t held = 0; held < problem.x.rows; held += 4) {
      const std::vector<long double> own = solve_without(held);
      long double answer =
          problem.bias_factors.empty() ? 0 : own.back() * problem.bias_factors[held];
      for (int64_t j = 0; j < problem.x.columns; ++j) answer += own[j] * problem.x[held][j];
      EXPECT_NEAR(fit.held_out[held][output], answer, 1e-3);
    }
  }
}

TEST(Ridge, TakesALargePenaltyForNoiseAndASmallOneForAnExactRule) {
  Random random(0, Random::Purpose::generated_data, 0);
  RidgeProblem problem;
  problem.x = {90, 20};
  problem.y = {90, 1};
  problem.fitted_rows = 90;
  problem.folds = 3;
  for (float& value : problem.x.values) value = static_cast<float>(random.normal());
  for (int64_t i = 0; i < 90; ++i)
    problem.rows.push_back({~(1U << static_cast<unsigned>(i % 3)), i % 3, i});
  for (float& value : problem.y.values) value = static_cast<float>(random.normal());
  EXPECT_GT(fit_ridge(problem).penalty, 90);
  for (int64_t i = 0; i < 90; ++i) problem.y[i][0] = problem.x[i][3];
  EXPECT_LT(fit_ridge(problem).penalty, 0.2);
}

TEST(Ridge, ProductsHaveTheSameBitsOnAnyThreadsAndSpanLongRows) {
  Random random(0, Random::Purpose::generated_data, 0);
  DenseMatrix<float> a{101, 2500};
  for (float& value : a.values) value = static_cast<float>(random.normal());
  DenseMatrix<double> alone{101, 101};
  DenseMatrix<double> shared = alone;
  add_products(a.view(), a.view(), alone.view(), {1});
  add_products(a.view(), a.view(), shared.view(), {3});
  EXPECT_EQ(alone.values, shared.values);
  for (int64_t i = 0; i < a.rows; ++i) {
    double expected = 0;
    for (int64_t k = 0; k < a.columns; ++k) expected += double{a[i][k]} * a[100 - i][k];
    EXPECT_NEAR(alone[i][100 - i], expected, 2e-3);
  }
}

}  // namespace
}  // namespace trainhost::testing
