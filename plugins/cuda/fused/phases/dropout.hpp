// Dropout. The backward pass draws the mask again.
#pragma once

#include <trainhost/dropout.h>

#include "fused/phases/block.hpp"

namespace trainhost::cuda::fused {

template <class Block>
TH_KERNEL void apply_dropout(Block& block, const Stage& stage, bool is_backward) {
  block.each(block.quads(stage.in), [&](int item) {
    const Dropout& dropout = stage.dropout;
    const Cell cell(stage.in, item);
    Quad x = block.at(is_backward ? stage.out.gradients : stage.in.values)[item];
    if (block.trains()) {
      const uint32_t key = th_dropout_sample_key(
          th_dropout_key(block.layout().seed, block.step().update, dropout.node),
          block.step().first_place + block.first_sample() + cell.sample);
      x = x * by_lane([&](int j) {
            const int element = (((4 * cell.quad) + j) * stage.in.length) + cell.position;
            return th_dropout_keeps(key, element, dropout.threshold) != 0 ? dropout.scale : 0;
          });
    }
    store(block.at(is_backward ? stage.in.gradients : stage.out.values)[item], x,
          is_backward && stage.adds_to_gradient);
  });
}

}  // namespace trainhost::cuda::fused
