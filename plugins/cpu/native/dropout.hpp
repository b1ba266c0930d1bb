// A node's dropout, as a tail or within attention.
#pragma once

#include <trainhost/dropout.h>
#include <trainhost/sdk/primitives.hpp>

#include "native/kernels/pointwise.hpp"
#include "native/pass.hpp"

namespace trainhost::cpu {

class DropoutLayer {
 public:
  DropoutLayer(const sdk::Program& program, size_t node, double probability)
      : seed_(program.seed),
        stream_(sdk::dropout_stream(program, node)),
        threshold_(th_dropout_threshold(probability)),
        scale_(static_cast<float>(1 / (1 - probability))) {}

  float scale() const { return scale_; }
  // In training: the masks of a block, from one element on.
  kernels::Dropout from(const Pass& pass, Index block, Index element) const {
    return {.key = th_dropout_key(seed_, pass.step->settings.update, stream_),
            .first_place = static_cast<uint32_t>(pass.batch->first_place + (block * pass.lanes)),
            .first_element = static_cast<uint32_t>(element),
            .threshold = threshold_,
            .scale = scale_};
  }

 private:
  uint64_t seed_;
  uint32_t stream_;
  uint32_t threshold_;
  float scale_;
};

}  // namespace trainhost::cpu
