// Scores over every sample of a split, in double precision, whatever the batch size.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/dataset.hpp"
#include "plugin/executable.hpp"
#include "train/batches.hpp"

namespace trainhost {

struct Scores {
  int64_t samples = 0;
  double loss = 0;
  double accuracy = 0;
  double f1 = 0;  // the mean over the classes that occur or are predicted
};

class Scorer {
 public:
  explicit Scorer(size_t classes) : classes_(classes) {}

  void add(std::span<const float> logits, int64_t label);
  Scores scores() const;

 private:
  struct Counts {
    int64_t actual = 0;
    int64_t predicted = 0;
    int64_t correct = 0;
  };
  std::vector<Counts> classes_;
  double loss_sum_ = 0;
};

Scores evaluate(Executable& executable, BatchBuffer& buffer, std::span<const Window> windows,
                size_t classes);

}  // namespace trainhost
