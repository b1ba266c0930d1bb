// The weights of an ensemble, from its candidates' answers for the held samples.
#pragma once

#include <span>
#include <vector>

#include "data/folds.hpp"

namespace trainhost {

// One for each candidate. They add up to 1, and at most `most` of them are not 0.
//
// It is Caruana's greedy selection, averaged over draws of the clusters and of the candidates. With
// few samples the draws disagree, and the weights spread; with many, they go to what does best.
std::vector<double> blend_weights(std::span<const std::span<const float>> answers,
                                  std::span<const float> truths, const Folds& folds, size_t most);

}  // namespace trainhost
