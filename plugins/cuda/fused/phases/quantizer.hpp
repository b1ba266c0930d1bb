// Fake quantization of activations. The ranges move with the update, when the blocks have met.
#pragma once

#include "fused/phases/product.hpp"

namespace trainhost::cuda::fused {

TH_KERNEL float largest_of(Quad a) {
  return fmaxf(fmaxf(a[0], a[1]), fmaxf(a[2], a[3]));
}

template <class Block>
TH_KERNEL void quantizer_forward(Block& block, const Stage& stage) {
  const Quantizer& quantizer = stage.quantizer;
  block.template reduce<Largest>(
      kWarps, kLogWarp,
      [&](int warp, int lane) {
        const float step = block.in_model(quantizer.state)[0][0];
        Quads<1> peak{};
        for (int item = (warp << kLogWarp) + lane; item < block.quads(stage.in); item += kThreads) {
          const Quad x = block.at(stage.in.values)[item];
          peak[0] = by_lane([&](int j) { return fmaxf(peak[0][j], fabsf(x[j])); });
          block.at(stage.out.values)[item] =
              by_lane([&](int j) { return on_grid(x[j], step, quantizer.low, quantizer.high); });
        }
        return peak;
      },
      [&](int warp, const Quads<1>& peak) {
        block.template in_model<float>(quantizer.peaks)[(block.index * kWarps) + warp] =
            largest_of(peak[0]);
      });
}

template <class Block>
TH_KERNEL void quantizer_backward(Block& block, const Stage& stage) {
  const Quantizer& quantizer = stage.quantizer;
  block.each(block.quads(stage.in), [&](int item) {
    const float step = block.in_model(quantizer.state)[0][0];
    const Quad x = block.at(stage.in.values)[item];
    const Quad gradient = block.at(stage.out.gradients)[item];
    const Quad passed = by_lane([&](int j) {
      const float level = level_of(x[j], step);
      return level >= quantizer.low && level <= quantizer.high ? gradient[j] : 0;
    });
    store(block.at(stage.in.gradients)[item], passed, stage.adds_to_gradient);
  });
}

// The blocks share out the stages.
template <class Block>
TH_KERNEL void move_ranges(Block& block) {
  const int blocks = block.layout().blocks;
  const auto stage_of = [&](int item) -> const Stage& {
    return block.stage(block.index + (item * blocks));
  };
  block.template reduce<Largest>(
      divide_up(std::max(block.layout().stage_count - block.index, 0), blocks), kLogWarp,
      [&](int item, int lane) {
        Quads<1> peak{};
        if (stage_of(item).kind != Stage::Kind::quantizer) return peak;
        const Quad* const peaks = block.in_model(stage_of(item).quantizer.peaks);
        TH_UNROLL(4)
        for (int i = lane; i < block.step().busy_blocks * kWarps / 4; i += 1 << kLogWarp)
          peak[0][0] = fmaxf(peak[0][0], largest_of(peaks[i]));
        return peak;
      },
      [&](int item, const Quads<1>& peak) {
        if (stage_of(item).kind != Stage::Kind::quantizer) return;
        const Quantizer& quantizer = stage_of(item).quantizer;
        float& range = block.in_model(quantizer.state)[1][0];
        range = range == 0 ? peak[0][0] : range + (quantizer.momentum * (peak[0][0] - range));
      });
}

}  // namespace trainhost::cuda::fused
