// Fake quantization of activations.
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
        TH_UNROLL(1)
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

// Any one block can do this, once they have all passed the layer.
template <class Block>
TH_KERNEL void move_range(Block& block, const Quantizer& quantizer) {
  block.template reduce<Largest>(
      1, kLogWarp,
      [&](int /*item*/, int lane) {
        Quads<1> peak{};
        sweep<4>(
            lane, block.step().busy_blocks * kWarps / 4, kLogWarp,
            [&](int i) { return block.in_model(quantizer.peaks)[i]; },
            [&](int /*i*/, Quad peaks) { peak[0][0] = fmaxf(peak[0][0], largest_of(peaks)); });
        return peak;
      },
      [&](int /*item*/, const Quads<1>& peak) {
        float& range = block.in_model(quantizer.state)[1][0];
        range = range == 0 ? peak[0][0] : range + (quantizer.momentum * (peak[0][0] - range));
      });
}

}  // namespace trainhost::cuda::fused
