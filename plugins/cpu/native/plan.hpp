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

// Whether a step's time goes to moving vectors whose lanes are mostly empty.
bool suits_narrow_vectors(const sdk::Program& program, Index max_samples, Precision precision);

// Each thread's working memory for one tile. Every stage reuses it.
struct Scratch {
  Buffer<float> input;
  Buffer<float> input_gradient;
  Buffer<float> output_gradient;
  Buffer<float> weight_gradient;
  Buffer<float> work;  // for whatever else a stage needs
};

struct Plan {
  Plan(const sdk::Program& program, Index max_samples, ThreadBudget budget,
       Precision precision = Precision::fp32);

  // A row of `count` vectors in scratch, in floats. Odd, so that rows use all of the cache's sets.
  Index row_stride(Index count) const { return (count | 1) * lanes; }
  // The size of a tile along an axis of `extent`, where each step along it takes `vectors` of
  // scratch: as large as the cache allows, while every thread still gets an equal share.
  Index tile_size(Index extent, Index vectors, Index multiple) const;
  // The same by the cache alone, for a tile's other axes.
  Index cached_size(Index extent, Index vectors, Index least) const;

  sdk::Optimizer optimizer;
  Precision precision;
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
  // What a stage hands on from one of its rounds to the next. Every such stage reuses it.
  Buffer<float> between_rounds = arena.reserve<float>(Use::workspace, 0);
};

}  // namespace trainhost::cpu
