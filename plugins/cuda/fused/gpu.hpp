#pragma once

#include <cuda_runtime_api.h>

#include <deque>
#include <vector>

#include "fused/machine.hpp"

namespace trainhost::cuda::fused {

// The current CUDA device, with a stream of its own. It calls no LibTorch.
class Gpu final : public Machine {
 public:
  explicit Gpu(const cudaDeviceProp& properties);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() override;

  Limits limits() const override { return limits_; }
  uint64_t free_bytes() const override;
  Memory allocate(int64_t quads) override;
  Memory allocate_mapped(int64_t quads) override;
  void copy(const void* from, void* to, size_t bytes) override;
  void launch(const Launch& launch) override;
  int64_t mark() override;
  bool has_passed(int64_t mark, bool waits) override;

  // Of what `allocate` has given out.
  ThMemoryUsage usage() const { return usage_; }

 private:
  Limits limits_;
  cudaStream_t stream_ = nullptr;
  int64_t passed_ = 0;
  std::deque<cudaEvent_t> marks_;  // those after `passed_`
  std::vector<cudaEvent_t> spare_events_;
  ThMemoryUsage usage_{};
};

}  // namespace trainhost::cuda::fused
