// One rank's compiled copy of the model.
#pragma once

#include <functional>

#include "device/device.hpp"
#include "device/ranks/ranks.hpp"
#include "model/model.hpp"
#include "train/batches.hpp"

namespace trainhost {

struct Replica {
  const Model& model;
  const Device& device;
  Executable& executable;
  Ranks& ranks;
};

// What sets the quantization stage's training apart.
struct StageRules {
  int64_t statistics_epochs = 0;  // after these, batch norm's statistics are frozen
  std::function<void(Executable&, int64_t epoch)> before_validation;
};

// The threads that assemble batches ahead, where `asked` is training.num_workers.
inline int64_t loader_workers(std::optional<int64_t> asked, bool is_host_cpu) {
  return asked.value_or(is_host_cpu ? 0 : 2);
}

inline int64_t loader_workers(std::optional<int64_t> asked, const Device& device) {
  return loader_workers(asked, device.info().is_host_cpu != 0);
}

// The most samples that any rank computes of a batch of `samples`.
inline int64_t largest_share(int64_t samples, const sdk::Program& program, const Ranks& ranks) {
  return share_of(samples, {0, ranks.rank().count}, needs_two_samples(program)).samples;
}

inline int64_t largest_share(std::span<const PlannedBatch> batches, const sdk::Program& program,
                             const Ranks& ranks) {
  return std::max(largest_share(batches.front().samples, program, ranks),
                  largest_share(batches.back().samples, program, ranks));
}

}  // namespace trainhost
