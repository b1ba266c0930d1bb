#include "fused/plan.hpp"

#include <trainhost/sdk/costs.hpp>

#include <algorithm>
#include <cstring>

#include "fused/stages.hpp"
#include "fused/support.hpp"
#include "fused/tiling.hpp"

namespace trainhost::cuda::fused {
namespace {

// With fewer multiply-adds than this, one more block costs more in meeting than it saves.
constexpr int64_t kLeastWorkOfBlock = 16'384;

// How a plan divides the batch, and shared memory.
struct Division {
  int32_t blocks = 0;
  int64_t samples = 0;  // the most that a block has
  int64_t stages = 0;
  int64_t staged_quads = 0;
  int64_t spare_quads = 0;  // for activations
};

Division divide_batch(const sdk::Program& program, int64_t samples, Limits limits, int blocks) {
  if (blocks == 0) {
    const double work = sdk::multiply_adds(program) * static_cast<double>(samples);
    blocks = static_cast<int>(std::min<double>(work / kLeastWorkOfBlock, limits.blocks));
  }
  blocks = std::clamp(blocks, 1, limits.blocks);
  const int64_t each = (samples + blocks - 1) / blocks;
  return {static_cast<int32_t>((samples + each - 1) / each), each};
}

// The parameters, the buffers, the gradients, the slots and the progress, in that order.
void place_state(const sdk::Program& program, MemoryMap& memory, Plan& plan) {
  const sdk::Optimizer optimizer = sdk::read_optimizer(program.optimizer);
  Layout& layout = plan.layout;
  layout.rule = update_rule(optimizer);
  layout.parameter_quads = std::ssize(plan.packing.groups);
  layout.slot_count = std::ssize(optimizer.slots);
  layout.parameters = memory.in_model(layout.parameter_quads + plan.packing.buffer_quads);
  layout.gradients = memory.in_model(layout.parameter_quads);
  layout.slots = memory.in_model(int64_t{layout.slot_count} * layout.parameter_quads);
  layout.progress = memory.in_model(progress_quads(program.group_count));
  plan.state_quads = plan.model_quads;
}

void place_update(MemoryMap& memory, Plan& plan) {
  // The barrier's counter has a cache line to itself.
  constexpr int kLineQuads = 8;
  Layout& layout = plan.layout;
  layout.barrier = memory.in_model(int64_t{2} * kLineQuads);
  layout.barrier.offset += kLineQuads;
  layout.partial_gradients = memory.in_model(int64_t{layout.blocks} * layout.parameter_quads);
  layout.log_gradient_parts =
      log_parts_for(divide_up(layout.parameter_quads, layout.blocks), layout.blocks);
  layout.groups = memory.constant(plan.packing.groups);
  layout.totals = memory.in_model(layout.blocks);
  layout.own_progress = memory.in_shared(progress_quads(layout.group_count));
  layout.step = memory.in_shared(step_quads(layout.group_count));
  layout.warp_sums = memory.in_shared(kWarps);
  layout.group_updates = memory.in_shared(int64_t{layout.group_count} * kQuadsIn<GroupUpdate>);
}

void place_masks(const sdk::Program& program, MemoryMap& memory, Plan& plan) {
  plan.layout.has_masks = std::ranges::any_of(
      program.nodes, [](const sdk::Node& node) { return node.integer_or("groups", 1) > 1; });
  if (!plan.layout.has_masks) return;
  std::vector<float> masks(4 * plan.packing.groups.size());
  for (size_t i = 0; i < program.variables.size(); ++i) {
    if (!program.variables[i].is_parameter) continue;
    for (const int32_t place : plan.packing.places[i]) masks[place] = 1;
  }
  plan.layout.masks = memory.constant(masks);
}

void place_loss(const sdk::Program& program, int64_t samples, MemoryMap& memory, Layout& layout) {
  layout.input_floats = sdk::element_count(program.values[program.inputs[0]].shape);
  layout.target_floats = sdk::element_count(program.values[program.targets[0]].shape);
  layout.by_target_floats = Divider::by(layout.target_floats);
  Loss& loss = layout.loss = loss_of(program);
  loss.targets = memory.local(((samples * layout.target_floats) + 3) / 4);
  loss.losses = memory.local((samples + 3) / 4);
  loss.log_parts = log_parts_for(samples, int64_t{2} * loss.members * layout.target_floats);
  if (loss.kind != Loss::Kind::quantile) return;
  const std::span<const double> levels = program.loss.reals("quantiles");
  loss.levels = memory.constant(std::vector<float>(levels.begin(), levels.end()));
}

Plan lay_out(const sdk::Program& program, Packing packing, const Division& division) {
  Plan plan;
  plan.packing = std::move(packing);
  Layout& layout = plan.layout;
  layout.blocks = division.blocks;
  layout.group_count = program.group_count;
  layout.seed = program.seed;
  MemoryMap memory(plan, division.spare_quads);
  std::vector<Quad> header(kQuadsIn<Layout> + (division.stages * kQuadsIn<Stage>));
  plan.header_quads = std::ssize(header);
  memory.constant(header);
  memory.in_shared(plan.header_quads);
  place_state(program, memory, plan);
  place_update(memory, plan);
  place_masks(program, memory, plan);
  layout.staged_quads = division.staged_quads;
  layout.staged = memory.in_shared(layout.staged_quads);
  place_loss(program, division.samples, memory, layout);
  add_stages(program, division.samples, memory, plan);
  layout.stage_count = std::ssize(plan.stages);
  return plan;
}

// The quads of the nodes that fit in `room`, from the smallest on.
int64_t fitting_parameters(const Packing& packing, int64_t room) {
  int64_t quads = 0;
  for (const PackedNode& node : packing.nodes) {
    const int64_t end = node.parameter + node.parameter_quads;
    if (end <= room) quads = std::max(quads, end);
  }
  return quads;
}

}  // namespace

Plan make_plan(const sdk::Program& program, int64_t max_samples, Limits limits, int blocks) {
  check_supported(program);
  Division division = divide_batch(program, max_samples, limits, blocks);
  // A draft with only what must be in shared memory shows what the rest has room for.
  Plan draft = lay_out(program, pack_variables(program), division);
  division.stages = std::ssize(draft.stages);
  const int64_t room = (limits.shared_bytes / int64_t{sizeof(Quad)}) - draft.shared_quads -
                       (division.stages * kQuadsIn<Stage>);
  if (room < 0)
    throw sdk::Error(TH_UNSUPPORTED, "a model whose layers' table overflows shared memory");
  division.staged_quads =
      fitting_parameters(draft.packing, std::max(room / 2, room - draft.spill_quads));
  division.spare_quads = room - division.staged_quads;
  Plan plan = lay_out(program, std::move(draft.packing), division);
  std::byte* const header = plan.constants.front().bytes.data();
  std::memcpy(header, &plan.layout, sizeof plan.layout);
  std::ranges::copy(std::as_bytes(std::span(plan.stages)), header + sizeof plan.layout);
  return plan;
}

}  // namespace trainhost::cuda::fused
