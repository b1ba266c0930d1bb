// Gives the executable its training batches: as rows of the samples that its device keeps, where it
// can, and else as copies that a Loader assembles. Both train alike.
#pragma once

#include <optional>

#include "train/loader.hpp"
#include "train/replica.hpp"
#include "train/sample_order.hpp"

namespace trainhost {

// The memory of the samples, if a device that computes in the host's is to keep them; else 0. They
// are a second copy, in which frames no longer overlap, so only a small set is offered.
uint64_t bytes_kept_on_host(const TrainingSettings& config, const Dataset& dataset);

class Feed {
 public:
  // Starts at batches[batch] of `epoch`, both from 0. Copies the samples to a device that takes
  // them.
  Feed(const TrainingSettings& config, const Dataset& dataset, const Replica& replica,
       std::span<const PlannedBatch> batches, int64_t epoch, size_t batch);

  // Moves on to the next batch, and returns the samples in this rank's share of it.
  int64_t advance();
  // Runs that batch's forward and backward pass, and with `updates` the optimizer too.
  void train(const ThStep& step, bool updates);

  // The threads that assemble batches ahead.
  int64_t workers() const { return workers_; }

 private:
  Executable& executable_;
  int64_t workers_ = 0;
  // Exactly one of these two is set.
  std::optional<SampleOrder> kept_;
  std::optional<Loader> loader_;
  SampleOrder::Draw draw_;
  BatchView batch_;
};

}  // namespace trainhost
