// Convolutions and linear layers.
#pragma once

#include "fused/phases/block.hpp"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): a plan's places fit 32 bits
namespace trainhost::cuda::fused {

// The nearest of the levels, in steps. A step of 0 rounds nothing, and so has the level 0.
TH_KERNEL float level_of(float value, float step) {
  return step == 0 ? 0 : rintf(value * (1 / step));
}

TH_KERNEL float on_grid(float value, float step, float low, float high) {
  const float level = level_of(value, step);
  if (step == 0) return value;
  return (level < low ? low : (level > high ? high : level)) * step;
}

template <class Block>
TH_KERNEL void round_weights(Block& block, const Stage& stage) {
  const Product& product = stage.product;
  const int outputs = stage.out.quads;
  const int weight_quads = product.window.size * stage.in.quads * tile_quads(outputs);
  block.each(weight_quads + (product.has_bias ? outputs : 0), [&](int item) {
    const Quad weights = block.at(product.unrounded)[item];
    const Quad steps = item < weight_quads
                           ? block.in_model(product.steps)[item % tile_quads(outputs) % outputs]
                           : Quad{};
    block.at(product.weights)[item] = by_lane([&](int j) {
      return on_grid(weights[j], steps[j], -product.highest_level, product.highest_level);
    });
  });
}

// The position that a tap pairs with `position` on the product's other side, or a number outside
// it.
template <bool IsBackward>
TH_KERNEL int paired_position(const Window& window, int position, int tap) {
  if (!IsBackward) return (position * window.stride) - window.padding + (tap * window.dilation);
  const int reach = position + window.padding - (tap * window.dilation);
  if (reach < 0) return -1;
  const int output = window.by_stride(reach);
  return output * window.stride == reach ? output : -1;
}

TH_KERNEL bool is_within(int position, int length) {
  return static_cast<uint32_t>(position) < static_cast<uint32_t>(length);
}

// Adds x times a 4 by 4 block of weights, or for the backward pass times its transpose.
template <bool IsBackward>
TH_KERNEL void multiply_add(Quad x, const Quads<4>& weights, Quad& sum) {
  TH_UNROLL(4)
  for (int i = 0; i < 4; ++i) {
    TH_UNROLL(4)
    for (int j = 0; j < 4; ++j) sum[j] += x[i] * (IsBackward ? weights[j][i] : weights[i][j]);
  }
}

// The outputs from the inputs, or the inputs' gradients from the outputs'. A thread's rows lie
// `spacing` apart, so that its neighbours read neighbouring rows.
template <bool IsBackward, int Rows, class Block>
TH_KERNEL void multiply_rows(Block& block, const Stage& stage, int log_parts) {
  const Matrix& from = IsBackward ? stage.out : stage.in;
  const Matrix& to = IsBackward ? stage.in : stage.out;
  const int rows = block.rows(to);
  const int spacing = divide_up(rows, Rows);
  const auto part = [&](int item, int first_quad) {
    const Window window = stage.product.window;
    const int length = from.length;
    const int depth = from.quads;
    const int outputs = stage.out.quads;
    const int first_row = to.by_quads(item);
    const int quad = item - (first_row * to.quads);
    const Quad* const source = block.at(IsBackward ? from.gradients : from.values);
    const Quad* tile =
        block.at(stage.product.weights) + (IsBackward ? quad * tile_quads(outputs) : quad);
    const int tap_step = stage.in.quads * tile_quads(outputs);
    const int depth_step = IsBackward ? 1 : tile_quads(outputs);
    std::array<int, Rows> starts{};
    std::array<int, Rows> positions{};
    TH_UNROLL(4)
    for (int r = 0; r < Rows; ++r) {
      const int row = std::min(first_row + (r * spacing), rows - 1);
      const int sample = to.by_length(row);
      starts[r] = sample * length;
      positions[r] = row - (sample * to.length);
    }
    Quads<Rows> sums{};
    TH_UNROLL(1)
    for (int tap = 0; tap < window.size; ++tap, tile += tap_step) {
      std::array<int, Rows> offsets{};  // negative in the padding
      TH_UNROLL(4)
      for (int r = 0; r < Rows; ++r) {
        const int paired = paired_position<IsBackward>(window, positions[r], tap);
        offsets[r] = is_within(paired, length) ? (starts[r] + paired) * depth : -1;
      }
      TH_UNROLL(1)
      for (int q = first_quad; q < depth; q += 1 << log_parts) {
        const Quad* const first = tile + (q * depth_step);
        const Quads<4> weights{first[0], first[outputs], first[2 * outputs], first[3 * outputs]};
        Quads<Rows> x{};
        TH_UNROLL(4)
        for (int r = 0; r < Rows; ++r) {
          if (offsets[r] >= 0) x[r] = source[offsets[r] + q];
        }
        TH_UNROLL(4)
        for (int r = 0; r < Rows; ++r) multiply_add<IsBackward>(x[r], weights, sums[r]);
      }
    }
    return sums;
  };
  const auto finish = [&](int item, const Quads<Rows>& sums) {
    const int first_row = to.by_quads(item);
    Quad bias{};
    if (!IsBackward && stage.product.has_bias) {
      const int tiles = stage.product.window.size * from.quads;
      bias = block.at(
          stage.product.weights)[(tiles * tile_quads(to.quads)) + item - (first_row * to.quads)];
    }
    Quad* const destination = block.at(IsBackward ? to.gradients : to.values) + item;
    TH_UNROLL(4)
    for (int r = 0; r < Rows; ++r) {
      if (first_row + (r * spacing) >= rows) break;
      store(destination[r * spacing * to.quads], sums[r] + bias,
            IsBackward && stage.adds_to_gradient);
    }
  };
  block.template reduce<Sum>(spacing * to.quads, log_parts, part, finish);
}

template <bool IsBackward, class Block>
TH_KERNEL void multiply(Block& block, const Stage& stage, Tiling tiling) {
  if (tiling.rows == 4) {
    multiply_rows<IsBackward, 4>(block, stage, tiling.log_parts);
  } else {
    multiply_rows<IsBackward, 1>(block, stage, tiling.log_parts);
  }
}

// An item is a 4 by 4 block of a tile. The biases are one more tile, whose input is always 1.
template <class Block>
TH_KERNEL void weight_gradients(Block& block, const Stage& stage) {
  const Product& product = stage.product;
  const Matrix& in = stage.in;
  const Matrix& out = stage.out;
  const int tiles = product.window.size * in.quads;
  const auto part = [&](int item, int first_row) {
    const int tile = out.by_quads(item);
    const int tap = in.by_quads(tile);
    const Quad* const inputs = block.at(in.values) + (tile - (tap * in.quads));
    const Quad* const gradients = block.at(out.gradients) + (item - (tile * out.quads));
    const int rows = block.rows(out);
    Quads<4> sums{};
    const Window window = product.window;
    sweep<2>(
        first_row, rows, product.log_weight_parts,
        [&](int row) {
          const int sample = out.by_length(row);
          const int position = paired_position<false>(window, row - (sample * out.length), tap);
          Quads<2> loaded{{{{tile == tiles ? 1.0F : 0.0F}}, gradients[row * out.quads]}};
          if (tile < tiles && is_within(position, in.length))
            loaded[0] = inputs[((sample * in.length) + position) * in.quads];
          return loaded;
        },
        [&](int /*row*/, const Quads<2>& loaded) {
          TH_UNROLL(4)
          for (int i = 0; i < 4; ++i) sums[i] += loaded[1] * loaded[0][i];
        });
    return sums;
  };
  const auto finish = [&](int item, const Quads<4>& sums) {
    const int tile = out.by_quads(item);
    Quad* const first = block.partial_gradients(block.index, product.parameter) +
                        ((tile * tile_quads(out.quads)) + item - (tile * out.quads));
    first[0] = sums[0];
    if (tile == tiles) return;
    TH_UNROLL(3)
    for (int i = 1; i < 4; ++i) first[i * out.quads] = sums[i];
  };
  block.template reduce<Sum>((tiles + (product.has_bias ? 1 : 0)) * out.quads,
                             product.log_weight_parts, part, finish);
}

template <class Block>
TH_KERNEL void product_forward(Block& block, const Stage& stage) {
  if (stage.product.highest_level > 0) round_weights(block, stage);
  multiply<false>(block, stage, stage.product.forward);
}

template <class Block>
TH_KERNEL void product_backward(Block& block, const Stage& stage) {
  weight_gradients(block, stage);
  if (stage.propagates) multiply<true>(block, stage, stage.product.backward);
}

}  // namespace trainhost::cuda::fused
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
