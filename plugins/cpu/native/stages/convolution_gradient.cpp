#include "native/stages/convolution_gradient.hpp"

#include <algorithm>

#include "native/kernels/moves.hpp"

namespace trainhost::cpu {
namespace {

// A narrow or grouped layer has too few channels to fill the lanes, and so keeps the samples there.
// That takes a vector of sums a weight, which must stay in the cache and be added to often.
bool sums_by_lane(const Plan& plan, const ConvolutionTiles& tiles, const Weights& weights) {
  constexpr Index kMostWeights = 2048;
  const Index in_a_tile =
      std::min(tiles.lines, tiles.down.outputs) * std::min(tiles.positions, tiles.across.outputs);
  const bool is_narrow = weights.outputs() <= 2 * plan.lanes || tiles.inputs < 4;
  return tiles.groups > 1 ||
         (is_narrow && weights.inputs() * weights.outputs() <= kMostWeights && in_a_tile >= 24) ||
         (weights.inputs() * weights.outputs() <= kMostWeights / 4 && in_a_tile >= 8);
}

}  // namespace

ConvolutionGradient::ConvolutionGradient(const Plan& plan, const ConvolutionTiles& tiles,
                                         const Weights& weights)
    : tiles_(tiles),
      weights_(weights),
      by_lane_(sums_by_lane(plan, tiles, weights)),
      sums_(plan.scratch.weight_gradient),
      term_step_(weights.outputs() * plan.lanes) {
  if (by_lane_) {
    sums_.fit((weights.inputs() + 1) * term_step_);
  } else {
    weights.reserve(plan, tiles.positions);
  }
}

void ConvolutionGradient::begin(const Pass& pass) const {
  if (by_lane_) std::fill_n(sums_.data(pass.thread), (weights_.inputs() + 1) * term_step_, 0.0F);
}

void ConvolutionGradient::add(const Pass& pass, const Tile& tile, const kernels::Stencil& stencil,
                              bool with_bias) const {
  with_bias = with_bias && weights_.bias() != nullptr;
  if (by_lane_) {
    add_by_lane(pass, tile.groups.first, stencil, with_bias);
  } else {
    add_by_channel(pass, stencil, pass.samples_in(tile.block), with_bias);
  }
}

void ConvolutionGradient::add_by_channel(const Pass& pass, const kernels::Stencil& stencil,
                                         Index samples, bool with_bias) const {
  const Index row = weights_.stride();
  const Index taps = tiles_.taps();
  const kernels::Walk& positions = stencil.positions;
  // One of these is the product's rows, and the other is a call each.
  kernels::Axis rows{.count = tiles_.inputs, .left = tiles_.in_row, .out = taps * row};
  kernels::Axis calls{
      .count = tiles_.across.taps, .left = tiles_.across.dilation * pass.lanes, .out = row};
  if (rows.count < std::min<Index>(calls.count, 4)) std::swap(rows, calls);
  for (Index line = 0; line < stencil.lines.count; ++line) {
    const float* by_sample = weights_.by_sample(
        pass, {stencil.output + (line * stencil.lines.output), stencil.channels.output, pass.lanes},
        positions.count);
    for (Index tap = 0; tap < taps; tap += tiles_.across.taps) {
      const float* input = stencil.input + (line * stencil.lines.input) + stencil.terms[tap].input;
      for (Index call = 0; call < calls.count; ++call) {
        kernels::multiply({.left = input + (call * calls.left),
                           .right = by_sample,
                           .out = weights_.weight_gradient(pass) + (tap * row) + (call * calls.out),
                           .rows = rows,
                           .columns = weights_.output_vectors(pass),
                           .outer = {.count = positions.count,
                                     .left = positions.input,
                                     .right = pass.lanes * row},
                           .inner = {.count = samples, .left = 1, .right = row},
                           .accumulate = true});
      }
    }
    if (with_bias) weights_.add_bias_gradient(pass, by_sample, positions.count);
  }
}

void ConvolutionGradient::add_by_lane(const Pass& pass, Index first_group,
                                      const kernels::Stencil& stencil, bool with_bias) const {
  static constexpr float kOne = 1;
  float* sums = sums_.data(pass.thread) + (first_group * tiles_.outputs * pass.lanes);
  kernels::correlate(stencil, sums, term_step_);
  if (!with_bias) return;
  kernels::multiply({.left = &kOne,
                     .right = stencil.output,
                     .out = sums + (weights_.inputs() * term_step_),
                     .columns = {.count = stencil.groups.count * tiles_.outputs,
                                 .right = stencil.channels.output,
                                 .out = pass.lanes},
                     .outer = {.count = stencil.lines.count, .right = stencil.lines.output},
                     .inner = {.count = stencil.positions.count, .right = pass.lanes},
                     .accumulate = true});
}

void ConvolutionGradient::finish(const Pass& pass) const {
  if (!by_lane_) return;
  const float* sums = sums_.data(pass.thread);
  for (Index term = 0; term < weights_.inputs(); ++term, sums += term_step_) {
    kernels::add_lane_sums(sums, weights_.outputs(), pass.lanes,
                           weights_.weight_gradient(pass) + (term * weights_.stride()));
  }
  if (float* bias = weights_.bias_gradient(pass))
    kernels::add_lane_sums(sums, weights_.outputs(), pass.lanes, bias);
}

}  // namespace trainhost::cpu
