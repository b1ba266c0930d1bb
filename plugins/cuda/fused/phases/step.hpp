// The whole kernel: a block's part in a queue of steps.
#pragma once

#include "fused/phases/dropout.hpp"
#include "fused/phases/map.hpp"
#include "fused/phases/norm.hpp"
#include "fused/phases/pooling.hpp"
#include "fused/phases/quantizer.hpp"
#include "fused/phases/update.hpp"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): a plan's places fit 32 bits
namespace trainhost::cuda::fused {

template <class Block>
TH_KERNEL void copy_quads(Block& block, const Quad* from, Quad* to, int count) {
  constexpr int kAtOnce = 4;  // loads that a thread has on their way
  const int spacing = divide_up(count, kAtOnce);
  block.each(spacing, [&](int item) {
    Quads<kAtOnce> quads{};
    TH_UNROLL(4)
    for (int i = 0; i < kAtOnce; ++i) {
      if (item + (i * spacing) < count) quads[i] = from[item + (i * spacing)];
    }
    TH_UNROLL(4)
    for (int i = 0; i < kAtOnce; ++i) {
      if (item + (i * spacing) < count) to[item + (i * spacing)] = quads[i];
    }
  });
}

template <class Block>
TH_KERNEL void load_samples(Block& block) {
  const Layout& layout = block.layout();
  const Matrix& input = layout.input;
  const auto stored = [&](int sample) {
    const StepRecord& step = block.step();
    const int place = block.first_sample() + sample;
    const int64_t row = step.rows == nullptr ? place : step.rows[place];
    return step.data + (row * (layout.input_floats + layout.target_floats));
  };
  const int quads = block.quads(input);
  const int targets = block.trains() ? block.samples_of(block.index) * layout.target_floats : 0;
  block.each(quads + targets, [&](int item) {
    if (item >= quads) {
      const int sample = layout.by_target_floats(item - quads);
      block.template at<float>(layout.loss.targets)[item - quads] =
          stored(sample)[layout.input_floats + item - quads - (sample * layout.target_floats)];
      return;
    }
    const Cell cell(input, item);
    const float* const values = stored(cell.sample) + cell.position;
    block.at(input.values)[item] = by_lane([&](int j) {
      const int channel = (4 * cell.quad) + j;
      return channel < input.channels ? values[channel * input.length] : 0;
    });
  });
}

template <class Block>
TH_KERNEL void store_outputs(Block& block) {
  const Matrix& output = block.layout().output;
  const int size = output.channels * output.length;
  block.each(block.samples_of(block.index) * size, [&](int item) {
    block.step().outputs[(static_cast<int64_t>(block.first_sample()) * size) + item] =
        block.template at<float>(output.values)[float_place(output, item / size, item % size)];
  });
}

template <class Block>
TH_KERNEL void run_forward(Block& block, const Stage& stage) {
  switch (stage.kind) {
    case Stage::Kind::product:
      return product_forward(block, stage);
    case Stage::Kind::norm:
      return norm_forward(block, stage);
    case Stage::Kind::activation:
      return activation_forward(block, stage);
    case Stage::Kind::max_pool:
      return max_pool_forward(block, stage);
    case Stage::Kind::global_average:
      return global_average_forward(block, stage);
    case Stage::Kind::global_max:
      return global_max_forward(block, stage);
    case Stage::Kind::dropout:
      return apply_dropout(block, stage, false);
    case Stage::Kind::quantizer:
      return quantizer_forward(block, stage);
    case Stage::Kind::map:
      return apply_map(block, stage, false);
  }
}

template <class Block>
TH_KERNEL void run_backward(Block& block, const Stage& stage) {
  if (stage.kind == Stage::Kind::product) return product_backward(block, stage);
  if (stage.kind == Stage::Kind::norm) return norm_backward(block, stage);
  if (!stage.propagates) return;
  switch (stage.kind) {
    case Stage::Kind::activation:
      return activation_backward(block, stage);
    case Stage::Kind::max_pool:
      return max_pool_backward(block, stage);
    case Stage::Kind::dropout:
      return apply_dropout(block, stage, true);
    case Stage::Kind::quantizer:
      return quantizer_backward(block, stage);
    case Stage::Kind::map:
      return apply_map(block, stage, true);
    default:
      return global_pool_backward(block, stage);
  }
}

// StepRecord::times has the start of each stage's forward pass, of the loss, of each backward pass
// from the last, and then the end.
template <class Block>
TH_KERNEL void note_boundary(Block& block, int boundary) {
  if (block.step().times != nullptr && block.index == 0)
    block.note_time(block.step().times[boundary]);
}

template <class Block>
TH_KERNEL void run_layers(Block& block) {
  const Layout& layout = block.layout();
  const int stages = layout.stage_count;
  copy_quads(block, block.in_model(layout.parameters), block.in_shared(layout.staged),
             layout.staged_quads);
  load_samples(block);
  for (int i = 0; i < stages; ++i) {
    note_boundary(block, i);
    run_forward(block, block.stage(i));
  }
  if (!block.trains()) return store_outputs(block);
  note_boundary(block, stages);
  run_loss(block);
  for (int i = stages - 1; i >= 0; --i) {
    note_boundary(block, (2 * stages) - i);
    if (block.step().learns) run_backward(block, block.stage(i));
  }
  note_boundary(block, (2 * stages) + 1);
}

// The blocks share out the stages.
template <class Block>
TH_KERNEL void move_buffers(Block& block) {
  for (int i = block.index; i < block.layout().stage_count; i += block.layout().blocks) {
    const Stage& stage = block.stage(i);
    if (stage.kind == Stage::Kind::norm) move_running_statistics(block, stage);
    if (stage.kind == Stage::Kind::quantizer) move_range(block, stage.quantizer);
  }
}

template <class Block>
TH_KERNEL void run_step(Block& block) {
  const bool has_batch = block.step().samples > 0;
  const bool trains = block.trains();
  if (has_batch) run_layers(block);
  if (trains) {
    if (has_batch) {
      block.meet();
      if (block.step().learns) gather_gradients(block);
      move_buffers(block);
    }
    publish_totals(block);
    block.meet();
    decide(block);
    apply_update(block);
  }
  block.meet();
}

// `index` counts the launch's blocks, and `shared` is this one's shared memory.
template <class Threads>
TH_KERNEL void run_block(const Threads& threads, const Launch& launch, int index, Quad* shared) {
  int place = 0;
  while (place + 1 < launch.job_count && launch.jobs[place + 1].first_block <= index) ++place;
  const Job& job = launch.jobs[place];
  index -= job.first_block;
  Block<Threads> block{threads, shared, job.spill + (static_cast<int64_t>(index) * job.spill_quads),
                       job.memory, index};
  copy_quads(block, job.memory, shared, job.header_quads);
  const Layout& layout = block.layout();
  copy_quads(block, block.in_model(layout.progress), block.in_shared(layout.own_progress),
             progress_quads(layout.group_count));
  for (int i = 0; i < job.step_count; ++i) {
    const int quads = step_quads(layout.group_count);
    copy_quads(block, job.steps + (i * quads), block.in_shared(layout.step), quads);
    run_step(block);
  }
  if (index != 0) return;
  copy_quads(block, block.in_shared(layout.own_progress), block.in_model(layout.progress),
             progress_quads(layout.group_count));
}

}  // namespace trainhost::cuda::fused
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
