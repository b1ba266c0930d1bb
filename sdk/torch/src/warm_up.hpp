// Trying a way of running the step on made-up weights and data, before the real ones arrive.
#pragma once

#include <trainhost/torch/backends.hpp>

#include <string>
#include <vector>

#include "training.hpp"

namespace trainhost::kit {

struct Observation {
  std::string what;
  at::Tensor values;  // on the CPU
};

// Gives every tensor a plausible value, so that the step can run.
void fill_for_trial(const Training& training);

// Runs two steps that differ in their weights, batches, rates and dropout masks, and are the same
// at each call. Each weight is first moved at random by up to `nudge` of itself.
std::vector<Observation> run_trial(const Training& training, const StepFunction& step,
                                   double nudge = 0);

// Throws, naming what differs, unless `found` is the trial of `step` as far as rounding allows.
void check_trial(const std::vector<Observation>& found, const Training& training,
                 const StepFunction& step);

}  // namespace trainhost::kit
