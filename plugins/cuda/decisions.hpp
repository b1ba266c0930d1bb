// The CUDA plugin's choices, as functions of plain facts. They need neither a GPU nor its headers.
#pragma once

#include <trainhost/sdk/device.hpp>
#include <trainhost/torch/precision.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fused/plan.hpp"

namespace trainhost::cuda {

// `capability` is 10 * major + minor: 90 for an H100.
kit::PrecisionFacts precision_facts(int capability);
int32_t matrix_alignment_bytes(int capability);

// Whether the plugin's own kernels, the fused backend's and the update's, are built for it.
bool has_own_kernels(int capability);

struct GpuFacts {
  int capability = 0;
  fused::Limits limits{};
  bool has_ranks = false;
  int fused_blocks = 0;  // the option of that name
};

struct BackendChoice {
  std::string name;
  std::optional<fused::Plan> plan{};  // with the fused backend
  std::string fallback_reason{};      // where that was named, and cannot be used
};

const std::vector<std::string>& compile_backends();
// The fused backend is used only where the options name it.
BackendChoice choose_backend(const sdk::Program& program, const sdk::CompileOptions& options,
                             const GpuFacts& gpu);
sdk::TimeEstimate estimate_time(const sdk::Program& program, const sdk::CompileOptions& options,
                                const BackendChoice& choice, const GpuFacts& gpu);
// Whether the backend's step is replayed from a CUDA graph.
bool is_captured(const std::string& backend);

struct MemoryFacts {
  uint64_t free = 0;       // on the device, as the driver sees it
  uint64_t reserved = 0;   // by LibTorch's allocator
  uint64_t allocated = 0;  // the part of that which holds tensors
};

void set_budget(const MemoryFacts& memory, ThMemoryEstimate& estimate);

}  // namespace trainhost::cuda
