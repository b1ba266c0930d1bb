#include "search/blend.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.hpp"
#include "train/ridge/products.hpp"

namespace trainhost {
namespace {

constexpr int64_t kDraws = 100;
constexpr int64_t kPicks = 6;  // in one draw
constexpr double kShareOfCandidates = 0.5;
constexpr double kLeastWeight = 0.02;

// For each cluster, the products of each two candidates' errors. An ensemble's squared error is a
// weighted sum of those.
std::vector<DenseMatrix<double>> error_products(std::span<const std::span<const float>> answers,
                                                std::span<const float> truths, const Folds& folds) {
  const int64_t count = std::ssize(answers);
  const size_t size = truths.size() / folds.held.size();
  std::vector<DenseMatrix<double>> products;
  for (int64_t cluster = 0; cluster < folds.clusters; ++cluster) {
    const int64_t samples = std::ranges::count(folds.held, cluster, &Folds::Held::cluster);
    DenseMatrix<float> errors{count, samples * static_cast<int64_t>(size)};
    for (size_t sample = 0, done = 0; sample < folds.held.size(); ++sample) {
      if (folds.held[sample].cluster != cluster) continue;
      const float* truth = &truths[sample * size];
      for (int64_t i = 0; i < count; ++i) {
        const float* answer = &answers[i][sample * size];
        float* error = &errors[i][done];
        for (size_t k = 0; k < size; ++k)
          error[k] = std::isnan(truth[k]) ? 0 : answer[k] - truth[k];
      }
      done += size;
    }
    products.push_back({count, count});
    add_products(errors.view(), errors.view(), products.back().view(), {1});
  }
  return products;
}

// Adds the picks of the best of the ensembles that grow one pick at a time.
void add_greedy_picks(const DenseMatrix<double>& products, std::span<const int64_t> allowed,
                      std::vector<double>& weights) {
  std::vector<int64_t> picks;
  std::vector<double> with_picks(products.rows);  // each candidate's products with them
  double total = 0;
  std::pair<double, size_t> best{INFINITY, 1};
  while (std::ssize(picks) < kPicks) {
    const auto added = [&](int64_t i) { return (2 * with_picks[i]) + products[i][i]; };
    picks.push_back(std::ranges::min(allowed, {}, added));
    total += added(picks.back());
    for (int64_t i = 0; i < products.rows; ++i) with_picks[i] += products[i][picks.back()];
    best = std::min(best, {total / std::pow(picks.size(), 2), picks.size()});
  }
  for (size_t i = 0; i < best.second; ++i)
    weights[picks[i]] += 1 / static_cast<double>(best.second);
}

}  // namespace

std::vector<double> blend_weights(std::span<const std::span<const float>> answers,
                                  std::span<const float> truths, const Folds& folds, size_t most) {
  const std::vector<DenseMatrix<double>> of_clusters = error_products(answers, truths, folds);
  std::vector<double> weights(answers.size());
  std::vector<int64_t> order(answers.size());
  std::iota(order.begin(), order.end(), 0);
  Random random(0, Random::Purpose::search, 0);
  for (int64_t draw = 0; draw < kDraws; ++draw) {
    DenseMatrix<double> products{std::ssize(answers), std::ssize(answers)};
    for (const DenseMatrix<double>& own : of_clusters) {
      const double weight = -std::log(1 - random.uniform());
      for (size_t i = 0; i < own.values.size(); ++i) products.values[i] += weight * own.values[i];
    }
    random.shuffle(std::span(order));
    const auto some = static_cast<size_t>(kShareOfCandidates * static_cast<double>(order.size()));
    // Among few candidates, a draw without the good ones would be common.
    add_greedy_picks(products,
                     std::span(order).first(std::max(some, std::min<size_t>(order.size(), 6))),
                     weights);
  }
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return weights[i]; });
  for (size_t place = 1; place < order.size(); ++place) {
    if (place >= most || weights[order[place]] < kLeastWeight * kDraws) weights[order[place]] = 0;
  }
  const double total = std::reduce(weights.begin(), weights.end());
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace trainhost
