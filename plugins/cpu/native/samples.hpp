// The training samples, where the host leaves them with the backend. Each thread then takes its own
// blocks' rows straight into the lanes, and nothing assembles a batch.
#pragma once

#include <trainhost/sdk/executable.hpp>

#include <cstddef>
#include <vector>

namespace trainhost::cpu {

class KeptSamples {
 public:
  // Throws std::bad_alloc.
  KeptSamples(const sdk::Program& program, int64_t count);

  void write(int64_t first, const sdk::Batch& batch);
  // All of the samples' memory, with the size of a batch.
  sdk::Batch batch(int64_t samples, int64_t first_place) const;

 private:
  // The inputs, and then the targets.
  std::vector<std::vector<std::byte>> tensors_;
  std::vector<size_t> row_bytes_;
  std::vector<void*> data_;
  size_t inputs_;
};

}  // namespace trainhost::cpu
