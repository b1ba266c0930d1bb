// What an epoch consists of: its sample order and its batches.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "config/settings.hpp"
#include "data/dataset.hpp"
#include "device/executable.hpp"
#include "device/ranks/rank.hpp"

namespace trainhost {

// A rank's part of a batch. It may be empty.
struct Share {
  int64_t first = 0;  // in the batch
  int64_t samples = 0;
};

struct PlannedBatch {
  int64_t first = 0;  // in the epoch's order
  int64_t samples = 0;
  int64_t first_place = 0;     // among the samples of its update
  int64_t update_samples = 0;  // in all the batches of its update
  Share own{};

  bool ends_update() const { return first_place + samples == update_samples; }
};

// Shares are as even as can be, and none is larger than rank 0's. With `needs_two`, none has one
// sample of several.
Share share_of(int64_t samples, Rank own_rank, bool needs_two);

// Every sample is in one batch, and in one rank's share of it. With `needs_two`, a last batch of
// one joins the one before.
std::vector<PlannedBatch> plan_batches(int64_t samples, int64_t batch_size, int64_t accumulation,
                                       bool needs_two, Rank own_rank = {});

// An epoch's order of samples, as indices into `windows`. It depends on the config and the epoch
// (from 0) alone.
std::vector<int64_t> epoch_rows(const std::vector<Window>& windows, const TrainingSettings& config,
                                int64_t epoch);
// The same order, as the windows themselves.
std::vector<Window> epoch_order(const std::vector<Window>& windows, const TrainingSettings& config,
                                int64_t epoch);

// The host memory of one batch.
class BatchBuffer {
 public:
  BatchBuffer(const Dataset& dataset, int64_t max_samples);

  int64_t max_samples() const { return std::ssize(classes_); }
  // Valid until the next call.
  BatchView gather(std::span<const Window> windows, int64_t first_place = 0);
  // Changes the batch's series as training.perturbation says. `first` counts the samples that
  // the run has trained on before it, so the draws do not depend on the batches or the ranks.
  void perturb(const TrainingSettings& config, int64_t samples, int64_t first);

 private:
  const Dataset& dataset_;
  std::vector<float> inputs_;
  std::vector<int64_t> classes_;
  std::vector<float> targets_;
};

}  // namespace trainhost
