// Which samples this rank's share of each training batch has, in order and across epochs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "train/batches.hpp"

namespace trainhost {

class SampleOrder {
 public:
  struct Draw {
    std::span<const int64_t> rows;  // indices into Dataset::training
    int64_t first_place = 0;        // among the samples of its update
    int64_t first_in_run = 0;       // the samples that the run has trained on before these
  };

  // Starts at batches[batch] of `epoch`, both from 0.
  SampleOrder(const TrainingSettings& config, const Dataset& dataset,
              std::span<const PlannedBatch> batches, int64_t epoch, size_t batch)
      : config_(config), dataset_(dataset), batches_(batches), epoch_(epoch), batch_(batch) {}

  // The result is valid until the next call.
  Draw next();

 private:
  const TrainingSettings& config_;
  const Dataset& dataset_;
  std::span<const PlannedBatch> batches_;
  int64_t epoch_;
  size_t batch_;
  std::vector<int64_t> rows_;
};

}  // namespace trainhost
