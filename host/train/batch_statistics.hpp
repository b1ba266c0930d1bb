// Batch norm's running averages trail the weights by tens of updates. This measures the
// statistics that the weights really give.
#pragma once

#include <vector>

#include "device/executable.hpp"
#include "train/batches.hpp"
#include "train/replica.hpp"

namespace trainhost {

class BatchStatistics {
 public:
  // `batch` is the size of this rank's usual batch.
  BatchStatistics(const TrainingSettings& config, const Dataset& dataset, const Model& model,
                  int64_t batch);

  // Replaces the running statistics of each batch norm that is not frozen, from forward passes
  // over a fixed sample of the training split. It changes nothing else, and needs no other rank.
  void measure(Executable& executable, BatchBuffer& buffer) const;

 private:
  struct Layer {
    const sdk::Variable* mean;
    const sdk::Variable* variance;  // null for a batch_mean, whose buffer is its mean
    double momentum;                // of a whole pass, in which several nodes may move it
    double values_in_sample;        // of one channel
  };

  const Model& model_;
  int64_t batch_;
  std::vector<Layer> layers_;
  std::vector<const sdk::Variable*> other_buffers_;  // which a forward pass moves too
  std::vector<Window> windows_;
};

}  // namespace trainhost
