// The CUDA plugin's choices, as functions of plain facts. They need neither a GPU nor its headers.
#pragma once

#include <trainhost/sdk/device.hpp>
#include <trainhost/torch/precision.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace trainhost::cuda {

// `capability` is 10 * major + minor: 90 for an H100.
kit::PrecisionFacts precision_facts(int capability);
int32_t matrix_alignment_bytes(int capability);

const std::vector<std::string>& compile_backends();
std::string choose_backend(const sdk::CompileOptions& options);
// Whether the backend's step is replayed from a CUDA graph.
bool is_captured(const std::string& backend);

struct MemoryFacts {
  uint64_t free = 0;       // on the device, as the driver sees it
  uint64_t reserved = 0;   // by LibTorch's allocator
  uint64_t allocated = 0;  // the part of that which holds tensors
};

void set_budget(const MemoryFacts& memory, ThMemoryEstimate& estimate);

}  // namespace trainhost::cuda
