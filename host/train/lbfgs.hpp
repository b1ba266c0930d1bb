// L-BFGS with a line search for the strong Wolfe conditions: algorithms 7.4, 3.5 and 3.6 of Nocedal
// and Wright's Numerical Optimization, with the constants of torch.optim.LBFGS.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <vector>

namespace trainhost {

struct Evaluation {
  double value = 0;
  std::vector<float> gradient;
};

struct LbfgsMemory {
  struct Pair {
    std::vector<float> move;
    std::vector<float> gradient_change;
  };

  std::deque<Pair> pairs;  // the oldest first
  Evaluation current;      // without a gradient before the first iteration
};

using Objective = std::function<Evaluation(const std::vector<float>& point)>;

// Moves `point` downhill, and returns the step's length as a multiple of its direction. That is 0
// where no step lowers the objective. Otherwise the objective was last called at the new point.
double lbfgs_iterate(const Objective& objective, size_t history, std::vector<float>& point,
                     LbfgsMemory& memory);

}  // namespace trainhost
