// From the blocks' partial gradients to new parameters. Each block owns a slice of the parameters.
#pragma once

#include "fused/phases/loss.hpp"

namespace trainhost::cuda::fused {

struct Slice {
  int first;
  int count;

  TH_KERNEL Slice(const Layout& layout, int block) {
    const int most = divide_up(layout.parameter_quads, layout.blocks);
    first = block * most;
    count = std::max(std::min(most, layout.parameter_quads - first), 0);
  }
};

template <class Block>
TH_KERNEL void gather_gradients(Block& block) {
  const Layout& layout = block.layout();
  const Slice slice(layout, block.index);
  block.template reduce<Sum>(
      slice.count, layout.log_gradient_parts,
      [&](int item, int first_block) {
        return sweep_sum<8>(
            first_block, block.step().busy_blocks, layout.log_gradient_parts,
            [&](int other) { return *block.partial_gradients(other, slice.first + item); });
      },
      [&](int item, const Quads<1>& sum) {
        const StepRecord& step = block.step();
        Quad gradient = sum[0];
        if (layout.has_masks)
          gradient = gradient * block.in_model(layout.masks)[slice.first + item];
        if (layout.loss.penalty != 0) {
          const Quad weights = block.in_model(layout.parameters)[slice.first + item];
          gradient += by_lane([&](int j) { return sign_of(weights[j]) + (2 * weights[j]); }) *
                      (layout.loss.penalty * step.loss_factor * static_cast<float>(step.samples));
        }
        store(block.in_model(layout.gradients)[slice.first + item], gradient, step.accumulates);
      });
}

// The block's share of the gradient's squared norm, in lane 0, and of the loss, in lane 1.
template <class Block>
TH_KERNEL void publish_totals(Block& block) {
  const Layout& layout = block.layout();
  Quad* const warp_sums = block.in_shared(layout.warp_sums);
  block.template reduce<Sum>(
      kWarps, kLogWarp,
      [&](int warp, int lane) {
        const Slice slice(layout, block.index);
        const int thread = (warp << kLogWarp) + lane;
        const float penalty = layout.loss.penalty * static_cast<float>(block.step().samples);
        Quads<1> sums{};
        TH_UNROLL(1)
        for (int i = slice.first + thread; i < slice.first + slice.count; i += kThreads) {
          const Quad gradient = block.in_model(layout.gradients)[i];
          if (block.group(block.template in_model<int32_t>(layout.groups)[i]).learns)
            sums[0][0] += sum_of(gradient * gradient);
          if (penalty == 0) continue;
          const Quad w = block.in_model(layout.parameters)[i];
          sums[0][1] += penalty * sum_of(by_lane([&](int j) { return fabsf(w[j]); }) + (w * w));
        }
        TH_UNROLL(1)
        for (int sample = thread; sample < block.samples_of(block.index); sample += kThreads)
          sums[0][1] += block.template at<float>(layout.loss.losses)[sample];
        return sums;
      },
      [&](int warp, const Quads<1>& sums) { warp_sums[warp] = sums[0]; });
  block.each(1, [&](int /*item*/) {
    Quad total{};
    TH_UNROLL(16)
    for (int warp = 0; warp < kWarps; ++warp) total += warp_sums[warp];
    block.in_model(layout.totals)[block.index] = total;
  });
}

// Every block comes to the same outcome, and keeps its own count of the updates.
template <class Block>
TH_KERNEL void decide(Block& block) {
  const Layout& layout = block.layout();
  const auto part = [&](int /*item*/, int lane) {
    return sweep_sum<4>(lane, layout.blocks, kLogWarp,
                        [&](int other) { return block.in_model(layout.totals)[other]; });
  };
  const auto finish = [&](int /*item*/, const Quads<1>& sums) {
    const StepRecord& step = block.step();
    auto* const progress = block.template in_shared<Progress>(layout.own_progress);
    const float norm = step.updates ? sqrtf(sums[0][0]) : 0;
    const float loss_sum = sums[0][1];
    if (step.samples > 0 && !step.accumulates) progress->has_bad_loss = 0;
    if (!std::isfinite(loss_sum)) progress->has_bad_loss = 1;
    const int outcome = outcome_of(progress->has_bad_loss == 0, step.updates, norm);
    progress->goes = step.updates && outcome == TH_OUTCOME_DONE ? 1 : 0;
    if (block.index == 0) *step.report = {loss_sum, norm, outcome};
    TH_UNROLL(1)
    for (int i = 0; progress->goes != 0 && i < layout.group_count; ++i) {
      const GroupRecord& group = block.group(i);
      if (!group.learns) continue;
      const int64_t count = ++reinterpret_cast<int64_t*>(progress + 1)[i];
      block.template in_shared<GroupUpdate>(layout.group_updates)[i] =
          group_update(layout.rule, norm, step.clip_norm, step.clip_value, group.rate, group.decay,
                       static_cast<float>(count));
    }
  };
  block.template reduce<Sum>(1, kLogWarp, part, finish);
}

// A thread takes one parameter. The lanes that hold none are 0, and stay 0.
template <class Block>
TH_KERNEL void apply_update(Block& block) {
  const Layout& layout = block.layout();
  const Slice slice(layout, block.index);
  const bool goes = block.template in_shared<Progress>(layout.own_progress)->goes != 0;
  block.each(goes ? 4 * slice.count : 0, [&](int item) {
    const int place = (4 * slice.first) + item;
    const int size = 4 * layout.parameter_quads;
    const bool has_second = layout.rule.kind != OptimizerKind::sgd;
    auto* const parameters = block.template in_model<float>(layout.parameters);
    auto* const slots = block.template in_model<float>(layout.slots);
    const int group = block.template in_model<int32_t>(layout.groups)[place / 4];
    const float gradient = block.template in_model<float>(layout.gradients)[place];
    float parameter = parameters[place];
    float first = slots[place];
    float second = has_second ? slots[size + place] : 0;
    if (!block.group(group).learns) return;
    update_parameter(layout.rule,
                     block.template in_shared<GroupUpdate>(layout.group_updates)[group], gradient,
                     parameter, first, second);
    parameters[place] = parameter;
    slots[place] = first;
    if (has_second) slots[size + place] = second;
    if (layout.rule.average_gain == 0) return;
    float& average = slots[((layout.slot_count - 1) * size) + place];
    average += layout.rule.average_gain * (parameter - average);
  });
}

}  // namespace trainhost::cuda::fused
