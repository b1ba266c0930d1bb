// This rank's share of the training batches, in order and across epochs.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "train/batches.hpp"
#include "train/sample_order.hpp"

namespace trainhost {

class Loader {
 public:
  // Starts at batches[batch] of `epoch`, both from 0. Workers assemble batches ahead; they do not
  // choose the samples, so their number changes nothing.
  Loader(const TrainingSettings& config, const Dataset& dataset,
         std::span<const PlannedBatch> batches, int64_t workers, int64_t epoch, size_t batch);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  // The batches that it holds in memory.
  static int64_t buffers(int64_t workers) { return (2 * workers) + 1; }

  // Valid until the next call.
  BatchView next();

 private:
  struct Slot {
    BatchBuffer buffer;
    std::vector<Window> windows{};
    int64_t first_place = 0;
    int64_t first_in_run = 0;
    BatchView view{};
    bool is_ready = false;
  };

  // Moves on to the next batch.
  void choose_samples(Slot& slot);
  BatchView assemble(Slot& slot) const;
  void work();

  const TrainingSettings& config_;
  const Dataset& dataset_;
  SampleOrder order_;

  // Batch n is in slot n modulo their number. taken_ <= claimed_ <= requested_.
  std::deque<Slot> slots_;
  size_t requested_ = 0;
  size_t claimed_ = 0;
  size_t taken_ = 0;
  bool is_closing_ = false;
  std::mutex mutex_;
  std::condition_variable has_request_;
  std::condition_variable has_batch_;
  std::vector<std::thread> workers_;
};

}  // namespace trainhost
