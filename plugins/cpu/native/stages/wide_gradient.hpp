// The gradients of a wide convolution's weights and bias.
#pragma once

#include "native/stages/weights.hpp"
#include "native/stages/wide_tiles.hpp"

namespace trainhost::cpu {

class WideGradient {
 public:
  WideGradient(Plan& plan, const Wiring& wiring, const WideTiles& tiles, Weights& weights);

  // This thread's share.
  void add(const Pass& pass) const;

 private:
  void add_chunk(const Pass& pass, const Area& area, Range slice, Range chunk, Index lists) const;
  // The terms of the sums: a list of runs for each tap, for each stretch of spots whose panel fits
  // the L1 cache. Returns how many lists there are.
  Index list_terms(const Pass& pass, const Area& area) const;
  // Puts the output's gradient in the `work` scratch, with each panel as [spot][sample][channel].
  void turn_gradient(const Pass& pass, const Area& area, Range slice, bool with_bias) const;

  const WideTiles& tiles_;
  const Weights& weights_;
  Scratch scratch_;
  Index lanes_;
  Index spot_floats_;  // that the samples of a spot take
  // Threads share the input channels, and then the output's panels or, if those are too few, the
  // areas.
  Index input_parts_;
  Index panel_parts_ = 1;
};

}  // namespace trainhost::cpu
