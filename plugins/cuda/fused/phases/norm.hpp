// Batch norm, with its activation. Each pass meets the other blocks once, unless the statistics are
// the running ones.
#pragma once

#include "fused/phases/activation.hpp"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): a plan's places fit 32 bits
namespace trainhost::cuda::fused {

template <class Block>
TH_KERNEL bool uses_batch_statistics(const Block& block, const Norm& norm) {
  return block.trains() && !block.group(norm.group).has_frozen_statistics;
}

template <class Block>
TH_KERNEL void set_scaling(const Block& block, const Stage& stage, int quad, Quad mean,
                           Quad variance) {
  const Norm& norm = stage.norm;
  const Quad inverse = by_lane([&](int j) { return 1 / sqrtf(variance[j] + norm.eps); });
  const Quad* const weights = block.at(norm.weights);
  block.template in_shared<Scaling>(norm.scaling)[quad] = {
      mean, variance, inverse, weights[quad] * inverse, weights[stage.in.quads + quad], {}, {}};
}

template <class Block>
TH_KERNEL void publish_moments(Block& block, const Stage& stage) {
  const Norm& norm = stage.norm;
  const int quads = stage.in.quads;
  const int rows = block.rows(stage.in);
  const Quad* const x = block.at(stage.in.values);
  // A series' ends may be far from the rest, after padding.
  const Quad* const pivots = x + (stage.in.length / 2 * quads);
  block.template reduce<Sum>(
      rows > 0 ? quads : 0, norm.log_row_parts,
      [&](int quad, int first_row) {
        const Quad pivot = pivots[quad];
        Quads<2> sums{};
        sweep<4>(
            first_row, rows, norm.log_row_parts, [&](int row) { return x[(row * quads) + quad]; },
            [&](int /*row*/, Quad value) {
              sums[0] += value - pivot;
              sums[1] += (value - pivot) * (value - pivot);
            });
        return sums;
      },
      [&](int quad, const Quads<2>& sums) {
        block.template in_model<Moments>(norm.moments)[(block.index * quads) + quad] = {
            pivots[quad], sums[0], sums[1]};
      });
}

// Every block works out the same statistics.
template <class Block>
TH_KERNEL void join_moments(Block& block, const Stage& stage) {
  const Norm& norm = stage.norm;
  const int quads = stage.in.quads;
  const Moments* const moments = block.template in_model<Moments>(norm.moments);
  const auto count_of = [&](int other) {
    return static_cast<float>(block.samples_of(other) * stage.in.length);
  };
  const auto part = [&](int quad, int first_block) {
    const Quad centre = moments[quad].pivot;
    Quads<2> sums{};
    sweep<4>(
        first_block, block.step().busy_blocks, norm.log_block_parts,
        [&](int other) { return moments[(other * quads) + quad]; },
        [&](int other, const Moments& theirs) {
          const Quad gap = theirs.pivot - centre;
          const Quad sum = theirs.sum + (gap * count_of(other));
          sums[0] += sum;
          sums[1] += theirs.squares + (gap * (theirs.sum + sum));
        });
    return sums;
  };
  const auto finish = [&](int quad, const Quads<2>& sums) {
    const float share = 1 / static_cast<float>(block.step().samples * stage.in.length);
    const Quad offset = sums[0] * share;
    const Quad variance = (sums[1] * share) - (offset * offset);
    set_scaling(block, stage, quad, moments[quad].pivot + offset,
                by_lane([&](int j) { return variance[j] < 0 ? 0 : variance[j]; }));
  };
  block.template reduce<Sum>(quads, norm.log_block_parts, part, finish);
}

// Any one block can do this, once they have all passed the layer.
template <class Block>
TH_KERNEL void move_running_statistics(Block& block, const Stage& stage) {
  const Norm& norm = stage.norm;
  if (!uses_batch_statistics(block, norm)) return;
  block.each(stage.in.quads, [&](int quad) {
    const auto count = static_cast<float>(block.step().samples * stage.in.length);
    const Scaling& found = block.template in_shared<Scaling>(norm.scaling)[quad];
    Quad* const means = block.in_model(norm.running);
    Quad* const variances = means + stage.in.quads;
    const Quads<2> kept{means[quad] * (1 - norm.momentum), variances[quad] * (1 - norm.momentum)};
    means[quad] = kept[0] + (found.mean * norm.momentum);
    variances[quad] = kept[1] + (found.variance * (norm.momentum * count / (count - 1)));
  });
}

template <class Block>
TH_KERNEL void norm_forward(Block& block, const Stage& stage) {
  const Norm& norm = stage.norm;
  if (uses_batch_statistics(block, norm)) {
    publish_moments(block, stage);
    block.meet();
    join_moments(block, stage);
  } else {
    block.each(stage.in.quads, [&](int quad) {
      const Quad* const running = block.in_model(norm.running);
      set_scaling(block, stage, quad, running[quad], running[stage.in.quads + quad]);
    });
  }
  block.each(block.quads(stage.in), [&](int item) {
    const int quad = Cell(stage.in, item).quad;
    const Scaling& by = block.template in_shared<Scaling>(norm.scaling)[quad];
    const Quad y = ((block.at(stage.in.values)[item] - by.mean) * by.scale) + by.shift;
    block.at(stage.out.values)[item] = activate(norm.activation, y, stage.in.channels - (4 * quad));
  });
}

// The block's share of the scales' and the shifts' gradients, which are also the sums that the
// inputs' gradients need.
template <class Block>
TH_KERNEL void publish_norm_gradients(Block& block, const Stage& stage) {
  const Norm& norm = stage.norm;
  const int quads = stage.in.quads;
  const int rows = block.rows(stage.in);
  const Scaling* const scaling = block.template in_shared<Scaling>(norm.scaling);
  block.template reduce<Sum>(
      quads, norm.log_row_parts,
      [&](int quad, int first_row) {
        const Quad* const x = block.at(stage.in.values) + quad;
        const Quad* const gradients = block.at(stage.out.gradients) + quad;
        const Scaling by = scaling[quad];
        const Activation activation = norm.activation;
        Quads<2> sums{};
        sweep<2>(
            first_row, rows, norm.log_row_parts,
            [&](int row) { return Quads<2>{x[row * quads], gradients[row * quads]}; },
            [&](int /*row*/, const Quads<2>& loaded) {
              const Quad centred = loaded[0] - by.mean;
              const Quad gradient =
                  gradient_before(activation, (centred * by.scale) + by.shift, loaded[1]);
              sums[0] += gradient * centred;
              sums[1] += gradient;
            });
        return sums;
      },
      [&](int quad, const Quads<2>& sums) {
        Quad* const own = block.partial_gradients(block.index, norm.parameter);
        own[quad] = sums[0] * scaling[quad].inverse_deviation;
        own[quads + quad] = sums[1];
      });
}

template <class Block>
TH_KERNEL void join_norm_gradients(Block& block, const Stage& stage) {
  const Norm& norm = stage.norm;
  const int quads = stage.in.quads;
  block.template reduce<Sum>(
      quads, norm.log_block_parts,
      [&](int quad, int first_block) {
        Quads<2> sums{};
        sweep<4>(
            first_block, block.step().busy_blocks, norm.log_block_parts,
            [&](int other) {
              const Quad* const theirs = block.partial_gradients(other, norm.parameter);
              return Quads<2>{theirs[quad], theirs[quads + quad]};
            },
            [&](int /*other*/, const Quads<2>& theirs) {
              sums[0] += theirs[0];
              sums[1] += theirs[1];
            });
        return sums;
      },
      [&](int quad, const Quads<2>& sums) {
        const float share = 1 / static_cast<float>(block.step().samples * stage.in.length);
        Scaling& by = block.template in_shared<Scaling>(norm.scaling)[quad];
        by.mean_product = sums[0] * share;
        by.mean_gradient = sums[1] * share;
      });
}

template <class Block>
TH_KERNEL void norm_backward(Block& block, const Stage& stage) {
  const Norm& norm = stage.norm;
  publish_norm_gradients(block, stage);
  if (!stage.propagates) return;
  if (uses_batch_statistics(block, norm)) {
    block.meet();
    join_norm_gradients(block, stage);
  }
  block.each(block.quads(stage.in), [&](int item) {
    const Scaling& by = block.template in_shared<Scaling>(norm.scaling)[Cell(stage.in, item).quad];
    const Quad centred = block.at(stage.in.values)[item] - by.mean;
    const Quad gradient = gradient_before(norm.activation, (centred * by.scale) + by.shift,
                                          block.at(stage.out.gradients)[item]);
    store(block.at(stage.in.gradients)[item],
          (gradient - by.mean_gradient - (centred * by.inverse_deviation * by.mean_product)) *
              by.scale,
          stage.adds_to_gradient);
  });
}

}  // namespace trainhost::cuda::fused
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
