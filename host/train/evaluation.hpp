// Running a model over a split.
#pragma once

#include <span>
#include <vector>

#include "data/dataset.hpp"
#include "data/tasks/scores.hpp"
#include "device/executable.hpp"
#include "device/ranks/ranks.hpp"
#include "train/batches.hpp"

namespace trainhost {

// The samples that pick the best weights, and those that calibrate them afterwards. Conformal
// prediction needs the two apart; an anomaly threshold takes the training split if it must.
struct HeldOut {
  // Rejects too few samples for the config's interval_level.
  HeldOut(const TrainingSettings& training, const InferenceSettings& config,
          const Dataset& dataset);

  std::vector<Window> validation;
  std::vector<Window> calibration;
};

// The ranks take batches in turn, without padding, and each one's scorer gets every sample.
void evaluate(Executable& executable, BatchBuffer& buffer, std::span<const Window> windows,
              Scorer& scorer, Ranks& ranks = Ranks::alone());

}  // namespace trainhost
