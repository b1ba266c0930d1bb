// The gradients of a convolution's weights and bias, by one of two methods that its shape picks.
#pragma once

#include "native/stages/convolution_tiles.hpp"
#include "native/stages/weights.hpp"

namespace trainhost::cpu {

class ConvolutionGradient {
 public:
  ConvolutionGradient(const Plan& plan, const ConvolutionTiles& tiles, const Weights& weights);

  // A thread calls these in one phase. The stencil's output is the tile's gradient.
  void begin(const Pass& pass) const;
  void add(const Pass& pass, const Tile& tile, const kernels::Stencil& stencil,
           bool with_bias) const;
  void finish(const Pass& pass) const;

 private:
  void add_by_channel(const Pass& pass, const kernels::Stencil& stencil, Index samples,
                      bool with_bias) const;
  void add_by_lane(const Pass& pass, Index first_group, const kernels::Stencil& stencil,
                   bool with_bias) const;

  const ConvolutionTiles& tiles_;
  const Weights& weights_;
  bool by_lane_;
  Buffer<float>
      sums_;  // by lane: a vector a weight, as [term][output channel], and then the bias's
  Index term_step_;
};

}  // namespace trainhost::cpu
