// A program's layers as the kernel's Stages.
#pragma once

#include "fused/memory_map.hpp"

namespace trainhost::cuda::fused {

// Fills the plan's stages, and its Layout's input and output. The rest of the Layout is set, and
// each block has up to `samples`.
void add_stages(const sdk::Program& program, int64_t samples, MemoryMap& memory, Plan& plan);

}  // namespace trainhost::cuda::fused
