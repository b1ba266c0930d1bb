// How far point predictions are from their targets.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/dataset.hpp"
#include "data/tasks/scores.hpp"

namespace trainhost {

class Errors {
 public:
  explicit Errors(const Dataset& dataset);

  // All of a sample's answers. Both are normalised, as the model has them.
  void add(std::span<const double> predicted, std::span<const float> actual);
  // What a normalised 1 is in the target's units.
  double unit_of(int64_t answer) const { return units_[answer]; }

  // The means over the answers first, first + step, ... that are before `end`.
  Scores scores(int64_t first, int64_t end, int64_t step) const;
  Scores scores() const { return scores(0, dataset_.answers, 1); }

 private:
  const Dataset& dataset_;
  double count_ = 0;
  // By answer:
  std::vector<double> units_;
  std::vector<double> offsets_;
  // And sums over the samples, in the target's units:
  std::vector<double> squares_;
  std::vector<double> sizes_;
  std::vector<double> relative_sizes_;
  std::vector<double> means_;  // of the targets, and their squared distances from those
  std::vector<double> spreads_;
};

}  // namespace trainhost
