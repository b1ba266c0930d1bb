// What the parts of a network share: its sizes, its memory and its variables.
#pragma once

#include <trainhost/sdk/optimizer.hpp>
#include <trainhost/sdk/program.hpp>

#include "native/arena.hpp"
#include "native/native.hpp"
#include "native/pass.hpp"
#include "native/variables.hpp"

namespace trainhost::cpu {

// Weights beyond this many do not stay in the L2 cache, so it pays to fetch them less often.
inline constexpr Index kWeightsInCache = Index{64} * 1024;

// Fetches weights that other threads have written, if they fit the cache. A product would wait for
// them a line at a time, where this asks for many at once.
inline void fetch_weights(const Pass& pass, const float* weights, Index count) {
  if (pass.threads == 1 || count > kWeightsInCache) return;
  const volatile float* lines = weights;
  for (Index i = 0; i < count; i += 16) static_cast<void>(float{lines[i]});
}

// Each thread's working memory for one tile. Every stage reuses it.
struct Scratch {
  Buffer<float> input;
  Buffer<float> input_gradient;
  Buffer<float> output_gradient;
  Buffer<float> weight_gradient;
  Buffer<float> work;  // for whatever else a stage needs
};

struct Plan {
  Plan(const sdk::Program& program, Index max_samples, ThreadBudget budget);

  // A row of `count` vectors in scratch, in floats. Odd, so that rows use all of the cache's sets.
  Index row_stride(Index count) const { return (count | 1) * lanes; }
  // The size of a tile along an axis of `extent`, where each step along it takes `vectors` of
  // scratch: as large as the cache allows, while every thread still gets an equal share.
  Index tile_size(Index extent, Index vectors, Index multiple) const;
  // The same by the cache alone, for a tile's other axes.
  Index cached_size(Index extent, Index vectors, Index least) const;

  sdk::Optimizer optimizer;
  Index lanes;
  Index max_samples;
  Index max_blocks;
  // Whether it is a small model of flat layers whose samples never meet. Then every tile is a whole
  // block, and a thread takes its blocks through a whole pass in one phase.
  bool is_blockwise;
  Index threads;
  Arena arena;
  Variables variables;
  Scratch scratch;
};

}  // namespace trainhost::cpu
