// How far point predictions are from their targets.
#pragma once

#include <cstdint>
#include <vector>

#include "data/dataset.hpp"
#include "data/tasks/scores.hpp"

namespace trainhost {

class Errors {
 public:
  explicit Errors(const Dataset& dataset) : dataset_(dataset), columns_(dataset.answers) {}

  // Both are normalised, as the model has them.
  void add(int64_t answer, double predicted, double actual);
  // What a normalised 1 is in the target's units.
  double unit_of(int64_t answer) const;

  // The means over the answers first, first + step, ... that are before `end`.
  Scores scores(int64_t first, int64_t end, int64_t step) const;
  Scores scores() const { return scores(0, dataset_.answers, 1); }

 private:
  // Sums over the samples, in the target's units.
  struct Column {
    double count = 0;
    double squares = 0;
    double sizes = 0;
    double relative_sizes = 0;
    double mean = 0;  // of the targets, and their squared distances from it
    double spread = 0;
  };

  const Dataset& dataset_;
  std::vector<Column> columns_;
};

}  // namespace trainhost
