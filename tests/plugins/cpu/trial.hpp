// A step with what eager makes of it. Checking a backend against it needs no LibTorch, so that
// trials can be saved, and checked on another architecture or under ThreadSanitizer.
#pragma once

#include <iosfwd>

#include "plugins/cpu/runner.hpp"

namespace trainhost::testing {

inline constexpr int64_t kTrialUpdate = 7;

struct Trial {
  std::string description;
  sdk::Program program;
  Arrays weights;
  Samples samples;
  Samples full_batch;  // run first, to leave its traces in the lanes that a short one does not use
  int32_t frozen_statistics = 0;
  cpu::Precision precision = cpu::Precision::fp32;
  Tensors expected;
  std::map<std::string, double> tolerances;
};

// "output" in inference, and then "loss" and all state after a forward and backward pass.
Tensors run_trial(const Trial& trial, Runner& runner);

// Runs the full batch and then the trial, and adds what is out of tolerance to `faults`.
Tensors check_runner(const Trial& trial, Runner& runner, const std::string& label,
                     std::vector<std::string>& faults);

// What is out of tolerance, on each instruction set that this CPU has and several thread counts.
std::vector<std::string> check_native(const Trial& trial);

// In this machine's byte order.
void write_trial(std::ostream& file, Trial trial);
Trial read_trial(std::istream& file);

}  // namespace trainhost::testing
