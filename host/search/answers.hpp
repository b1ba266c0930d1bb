// What models answer for the samples that the folds hold out, and how good that is. An answer is a
// sample's probabilities or its normalised values, so that one squared error suits every task.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/folds.hpp"

namespace trainhost {

// The right answers, as [held sample][number]. A step without a label has NaN.
std::vector<float> held_truths(const Dataset& dataset, const Folds& folds);

// From a network's outputs for some samples. Those of several members are averaged.
std::vector<float> answers_of(const Dataset& dataset, std::span<const float> outputs,
                              size_t samples);

// The mean squared error of some samples' answers, which for classes is the Brier score.
struct Loss {
  double mean = 0;
  double standard_error = 0;
};

Loss loss_of(const Dataset& dataset, std::span<const float> answers, std::span<const float> truths);

// The share of right labels, or the RMSE in the targets' units.
std::string score_name(const Dataset& dataset);
double score_of(const Dataset& dataset, std::span<const float> answers,
                std::span<const float> truths);

// What a model that has learnt nothing would answer: the truths' means, or for a forecast its last
// row.
std::vector<float> guessed_answers(const Dataset& dataset, const Folds& folds,
                                   std::span<const float> truths);
// Whether answers are better than those by more than luck.
bool beats_guessing(const Dataset& dataset, std::span<const float> answers,
                    std::span<const float> guesses, std::span<const float> truths);

// The numbers in one sample's answer.
size_t answer_size(const Dataset& dataset);

}  // namespace trainhost
