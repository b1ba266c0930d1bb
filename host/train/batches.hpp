// What an epoch consists of: its sample order and its batches.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "config/config.hpp"
#include "data/dataset.hpp"
#include "plugin/executable.hpp"

namespace trainhost {

struct PlannedBatch {
  int64_t first = 0;  // in the epoch's order
  int64_t samples = 0;
  int64_t first_place = 0;     // among the samples of its update
  int64_t update_samples = 0;  // in all the batches of its update

  bool ends_update() const { return first_place + samples == update_samples; }
};

// Every sample is in one batch. With `needs_two`, a last batch of one joins the one before.
std::vector<PlannedBatch> plan_batches(int64_t samples, int64_t batch_size, int64_t accumulation,
                                       bool needs_two);

// It depends on the config and the epoch (from 0) alone.
std::vector<Window> epoch_order(const std::vector<Window>& windows, const Config& config,
                                int64_t epoch);

// The host memory of one batch.
class BatchBuffer {
 public:
  BatchBuffer(const Dataset& dataset, int64_t max_samples);

  int64_t max_samples() const { return std::ssize(classes_); }
  // Valid until the next call.
  BatchView gather(std::span<const Window> windows, int64_t first_place = 0);

 private:
  const Dataset& dataset_;
  std::vector<float> inputs_;
  std::vector<int64_t> classes_;
  std::vector<float> targets_;
};

}  // namespace trainhost
