// A linear map within each sample, from its table. The backward pass is the transposed table's.
#pragma once

#include "fused/phases/block.hpp"

namespace trainhost::cuda::fused {

template <class Block>
TH_KERNEL void apply_map(Block& block, const Stage& stage, bool is_backward) {
  const Matrix& from = is_backward ? stage.out : stage.in;
  const Matrix& to = is_backward ? stage.in : stage.out;
  const TermTable& table = is_backward ? stage.map.backward : stage.map.forward;
  block.each(block.quads(to), [&](int item) {
    const Cell cell(to, item);
    const int width = table.width;
    const Term* const terms = block.template in_model<Term>(table.terms);
    const Quad* const source = block.at(is_backward ? from.gradients : from.values) +
                               (cell.sample * from.length * from.quads);
    Quad sum{};
    TH_UNROLL(1)
    for (int i = 0; i < width; ++i) {
      if (stage.map.is_by_position) {
        const Term term = terms[(cell.position * width) + i];
        if (term.from >= 0) sum += source[(term.from * from.quads) + cell.quad] * term.weight;
      } else {
        const int first_lane = 4 * ((cell.position * to.quads) + cell.quad);
        sum += by_lane([&](int j) {
          const Term term = terms[((first_lane + j) * width) + i];
          return term.from < 0 ? 0
                               : reinterpret_cast<const float*>(source)[term.from] * term.weight;
        });
      }
    }
    store(block.at(is_backward ? to.gradients : to.values)[item], sum,
          is_backward ? stage.adds_to_gradient : stage.map.adds_to_output);
  });
}

}  // namespace trainhost::cuda::fused
