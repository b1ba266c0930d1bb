// A program as the fused kernel reads it. Planning needs no GPU.
#pragma once

#include <trainhost/sdk/program.hpp>

#include <cstddef>
#include <vector>

#include "fused/packing.hpp"
#include "fused/records.hpp"

namespace trainhost::cuda::fused {

struct Limits {
  int blocks = 0;  // that the device can run at once: one on each multiprocessor
  int shared_bytes = 0;
};

// Bytes that a model's memory starts with. The rest of it starts as zeros.
struct Constant {
  int32_t offset;  // in quads
  std::vector<std::byte> bytes;
};

struct Plan {
  Layout layout{};
  std::vector<Stage> stages;
  std::vector<size_t> nodes;  // the one that each stage belongs to
  Packing packing;
  std::vector<Constant> constants;  // the first is the Layout and the Stages
  // In quads. The state comes first in the model's memory.
  int32_t header_quads = 0;
  int32_t state_quads = 0;
  int32_t model_quads = 0;
  int32_t shared_quads = 0;
  int32_t spill_quads = 0;  // of one block
};

// Throws TH_UNSUPPORTED, by name, for what the kernel lacks. With `blocks` at 0, it takes as many
// as the batch has work for.
Plan make_plan(const sdk::Program& program, int64_t max_samples, Limits limits, int blocks = 0);

}  // namespace trainhost::cuda::fused
