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

// Gives every tensor the same plausible values each time, from a generator of its own.
void fill_for_trial(const Training& training);

// Runs two steps from there, with different batches, rates and dropout masks.
std::vector<Observation> run_trial(const Training& training, const StepFunction& step);

// Throws, naming what differs, unless they agree as far as `precision` allows.
void compare_trials(const std::vector<Observation>& found, const std::vector<Observation>& expected,
                    const std::string& precision);

}  // namespace trainhost::kit
