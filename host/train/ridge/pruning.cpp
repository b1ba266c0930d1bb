#include "train/ridge/pruning.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace trainhost {

void keep_best_kernels(const sdk::Node& bank, const DenseMatrix<double>& weights,
                       const RivalKernels& rivals, Network& network, DenseMatrix<float>& features) {
  const sdk::Shape& shape = network.program.variables[bank.variables[1]].shape;
  const int64_t kernels = shape[1];
  const int64_t levels = shape[2];
  const int64_t of_dilation = features.columns / shape[0];
  // The features are [dilation][statistic][kernel][level].
  std::vector<std::vector<int64_t>> features_of(shape[0] * kernels);
  for (int64_t j = 0; j < features.columns; ++j)
    features_of[(j / of_dilation * kernels) + (j / levels % kernels)].push_back(j);
  std::vector<double> uses(2 * features_of.size());
  for (size_t i = 0; i < uses.size(); ++i) {
    for (const int64_t j : features_of[i % features_of.size()]) {
      for (int64_t k = 0; k < weights.rows; ++k)
        uses[i] += std::pow(weights[k][j + (i < features_of.size() ? 0 : features.columns)], 2);
    }
  }
  const auto use_of_kept = [&](int64_t kernel) { return uses[kernel]; };
  const auto use_of_rival = [&](int64_t kernel) { return uses[features_of.size() + kernel]; };
  for (int64_t dilation = 0; dilation < shape[0]; ++dilation) {
    std::vector<int64_t> worst(kernels);
    std::iota(worst.begin(), worst.end(), dilation * kernels);
    std::vector<int64_t> best = worst;
    std::ranges::stable_sort(worst, {}, use_of_kept);
    std::ranges::stable_sort(best, std::greater(), use_of_rival);
    for (int64_t i = 0; i < kernels && use_of_rival(best[i]) > use_of_kept(worst[i]); ++i) {
      for (const int32_t variable : bank.variables) {
        const int64_t size = std::ssize(network.weights[variable]) / std::ssize(features_of);
        std::copy_n(&rivals.network.weights[variable][best[i] * size], size,
                    &network.weights[variable][worst[i] * size]);
      }
      for (int64_t row = 0; row < features.rows; ++row) {
        for (size_t j = 0; j < features_of[0].size(); ++j)
          features[row][features_of[worst[i]][j]] = rivals.features[row][features_of[best[i]][j]];
      }
    }
  }
}

}  // namespace trainhost
