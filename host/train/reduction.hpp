// Gives every rank the gradients of a whole update, and the same running statistics.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "train/replica.hpp"

namespace trainhost {

class Reduction {
 public:
  explicit Reduction(const Replica& replica);

  // The gradients are already scaled by the count of all the samples, so they are only added up.
  // A device's own reduction has no exchange of statuses, so this must follow one.
  void operator()(int64_t own_samples, int64_t all_samples);
  // Does that with its own exchange of statuses, and then `step`'s update. It waits only once for a
  // device that reduces. Every queued result is passed to `take`, and the update's is the last.
  void and_update(int64_t own_samples, int64_t all_samples, const ThStep& step,
                  const std::function<void(const ThResult&)>& take);

 private:
  void read(const std::vector<StateEntry>& entries, std::vector<float>& values) const;
  void write(const std::vector<StateEntry>& entries, const std::vector<float>& values);

  Replica replica_;
  std::vector<StateEntry> gradient_entries_;
  std::vector<StateEntry> buffer_entries_;
  std::vector<float> gradients_;
  std::vector<float> buffers_;
  std::vector<double> weighted_;  // in which the mean of equal floats is exact
};

}  // namespace trainhost
