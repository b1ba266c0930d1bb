// A few real steps in fp32 and in a reduced precision, from the same weights and batches.
#pragma once

#include <string>

#include "session/setup.hpp"

namespace trainhost {

struct TrialRun {
  std::string backend;
  int64_t steps = 0;
  double step_milliseconds = 0;  // the median
  int64_t overflows = 0;         // steps that were skipped
  bool diverged = false;
};

struct Trial {
  TrialRun fp32;
  TrialRun reduced;
  // These two describe the first batch's gradient.
  double gradient_error = 0;  // the norm of the difference over the norm in fp32
  double underflow = 0;       // the share of its sizeable elements that became zero
};

// Uses no backend that takes time to compile. `effort` is that for the reduced precision.
Trial run_trial(const Setup& setup, int64_t samples, const sdk::PrecisionPolicy& reduced,
                int32_t effort);

}  // namespace trainhost
