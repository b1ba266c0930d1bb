// What the fused backend needs of a GPU. The tests' emulator is the other implementation.
#pragma once

#include <cstddef>
#include <memory>

#include "fused/plan.hpp"

namespace trainhost::cuda::fused {

using Memory = std::shared_ptr<Quad>;

// Copies and launches join one queue, and happen in its order at any time until they are waited
// for.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual Limits limits() const = 0;
  virtual uint64_t free_bytes() const = 0;
  // Zeros on the device. Throws TH_OUT_OF_MEMORY.
  virtual Memory allocate(int64_t quads) = 0;
  // The host's memory, which the kernel can reach too.
  virtual Memory allocate_mapped(int64_t quads) = 0;

  virtual void copy(const void* from, void* to, size_t bytes) = 0;
  virtual void launch(const Launch& launch) = 0;
  // Marks the end of the queue. Marks count up from 1, so 0 has always been passed.
  virtual int64_t mark() = 0;
  virtual bool has_passed(int64_t mark, bool waits) = 0;

  void wait() { has_passed(mark(), true); }
};

}  // namespace trainhost::cuda::fused
