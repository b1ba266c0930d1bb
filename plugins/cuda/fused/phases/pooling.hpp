// Max pools and global pools. An average over a window is a Map.
#pragma once

#include "fused/phases/block.hpp"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): a plan's places fit 32 bits
namespace trainhost::cuda::fused {

// The position of each lane's maximum.
struct alignas(8) Winners {
  std::array<uint16_t, 4> positions;
};

// The first of equal values wins, and a NaN beats all.
TH_KERNEL bool beats(float value, float best) {
  return value > best || std::isnan(value);
}

template <class Block>
TH_KERNEL void max_pool_forward(Block& block, const Stage& stage) {
  block.each(block.quads(stage.out), [&](int item) {
    const Window& window = stage.pool.window;
    const Cell cell(stage.out, item);
    const int quads = stage.in.quads;
    const int start = (cell.position * window.stride) - window.padding;
    const int first = std::max(start, 0);
    const int end = std::min(start + window.size, stage.in.length);
    const Quad* const x =
        block.at(stage.in.values) + ((cell.sample * stage.in.length * quads) + cell.quad);
    Quad best = x[first * quads];
    std::array<int, 4> winners{first, first, first, first};
    TH_UNROLL(1)
    for (int position = first + 1; position < end; ++position) {
      const Quad values = x[position * quads];
      TH_UNROLL(4)
      for (int j = 0; j < 4; ++j) {
        if (!beats(values[j], best[j])) continue;
        best[j] = values[j];
        winners[j] = position;
      }
    }
    const auto narrow = [&](int j) { return static_cast<uint16_t>(winners[j]); };
    block.at(stage.out.values)[item] = best;
    block.template at<Winners>(stage.pool.saved)[item] = {
        {narrow(0), narrow(1), narrow(2), narrow(3)}};
  });
}

template <class Block>
TH_KERNEL void max_pool_backward(Block& block, const Stage& stage) {
  block.each(block.quads(stage.in), [&](int item) {
    const Window& window = stage.pool.window;
    const Cell cell(stage.in, item);
    const int reach = cell.position + window.padding;
    const int first = window.by_stride(std::max(reach - window.size + window.stride, 0));
    const int last = std::min(window.by_stride(reach), stage.out.length - 1);
    const auto own = static_cast<uint16_t>(cell.position);
    Quad sum{};
    TH_UNROLL(1)
    for (int output = first; output <= last; ++output) {
      const int place = (((cell.sample * stage.out.length) + output) * stage.out.quads) + cell.quad;
      const Winners winners = block.template at<Winners>(stage.pool.saved)[place];
      const Quad gradient = block.at(stage.out.gradients)[place];
      sum += by_lane([&](int j) { return winners.positions[j] == own ? gradient[j] : 0; });
    }
    store(block.at(stage.in.gradients)[item], sum, stage.adds_to_gradient);
  });
}

// The first input of a global pool's output.
template <class Block>
TH_KERNEL const Quad* column_of(const Block& block, const Stage& stage, int item) {
  const Cell cell(stage.out, item);
  return block.at(stage.in.values) + ((cell.row * stage.in.length * stage.in.quads) + cell.quad);
}

template <class Block>
TH_KERNEL void global_average_forward(Block& block, const Stage& stage) {
  const int length = stage.in.length;
  block.template reduce<Sum>(
      block.quads(stage.out), stage.pool.log_parts,
      [&](int item, int first) {
        const Quad* const x = column_of(block, stage, item);
        return sweep_sum<4>(first, length, stage.pool.log_parts,
                            [&](int position) { return x[position * stage.in.quads]; });
      },
      [&](int item, const Quads<1>& sum) {
        block.at(stage.out.values)[item] = sum[0] * (1 / static_cast<float>(length));
      });
}

template <class Block>
TH_KERNEL void global_max_forward(Block& block, const Stage& stage) {
  block.each(block.quads(stage.out), [&](int item) {
    const Quad* const x = column_of(block, stage, item);
    Quad best = x[0];
    Quad ties{{1, 1, 1, 1}};
    TH_UNROLL(1)
    for (int position = 1; position < stage.in.length; ++position) {
      const Quad values = x[position * stage.in.quads];
      ties = by_lane([&](int j) {
        return beats(values[j], best[j]) ? 1 : ties[j] + (values[j] == best[j] ? 1.0F : 0.0F);
      });
      best = by_lane([&](int j) { return beats(values[j], best[j]) ? values[j] : best[j]; });
    }
    block.at(stage.out.values)[item] = best;
    block.template at<Quads<2>>(stage.pool.saved)[item] = {best, ties};
  });
}

// Equal maxima share the gradient, as under torch.amax.
template <class Block>
TH_KERNEL void global_pool_backward(Block& block, const Stage& stage) {
  block.each(block.quads(stage.in), [&](int item) {
    const Cell cell(stage.in, item);
    const int place = (cell.sample * stage.out.quads) + cell.quad;
    const Quad gradient = block.at(stage.out.gradients)[place];
    Quad share = gradient * (1 / static_cast<float>(stage.in.length));
    if (stage.kind == Stage::Kind::global_max) {
      const Quads<2> saved = block.template at<Quads<2>>(stage.pool.saved)[place];
      const Quad x = block.at(stage.in.values)[item];
      share = by_lane([&](int j) { return x[j] == saved[0][j] ? gradient[j] / saved[1][j] : 0; });
    }
    store(block.at(stage.in.gradients)[item], share, stage.adds_to_gradient);
  });
}

}  // namespace trainhost::cuda::fused
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
