// Runs the fused kernel's own source on the CPU. A block is a thread, which takes the items of each
// phase in a shuffled order, so a phase whose items depend on each other gives other bits under
// another seed. ThreadSanitizer finds the races between blocks.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "fused/machine.hpp"

namespace trainhost::testing {

// It does queued work as late as it may, so memory that is reused too soon shows.
class Emulator final : public cuda::fused::Machine {
 public:
  Emulator(cuda::fused::Limits limits, unsigned seed) : limits_(limits), seed_(seed) {}

  cuda::fused::Limits limits() const override { return limits_; }
  uint64_t free_bytes() const override { return free; }
  cuda::fused::Memory allocate(int64_t quads) override;
  cuda::fused::Memory allocate_mapped(int64_t quads) override;
  void copy(const void* from, void* to, size_t bytes) override;
  void launch(const cuda::fused::Launch& launch) override;
  int64_t mark() override;
  bool has_passed(int64_t mark, bool waits) override;

  uint64_t free = uint64_t{1} << 30U;
  uint64_t allocated_bytes = 0;
  std::vector<cuda::fused::Launch> launches;

 private:
  cuda::fused::Limits limits_;
  unsigned seed_;
  std::deque<std::function<void()>> queue_;
  int64_t marks_ = 0;
  int64_t passed_ = 0;
};

}  // namespace trainhost::testing
