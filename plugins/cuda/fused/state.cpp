#include "fused/state.hpp"

#include <cstring>

namespace trainhost::cuda::fused {

using Kind = sdk::State::Kind;

ModelState::ModelState(const Plan& plan, Machine& machine)
    : plan_(plan),
      machine_(machine),
      memory_(machine.allocate(plan.model_quads)),
      spill_(machine.allocate(int64_t{plan.layout.blocks} * plan.spill_quads)),
      copy_(machine.allocate_mapped(plan.state_quads)) {
  const Layout& layout = plan.layout;
  const int32_t buffers = layout.parameters.offset + layout.parameter_quads;
  regions_ = {{{layout.parameters.offset, buffers},
               {buffers, layout.gradients.offset},
               {layout.gradients.offset, layout.slots.offset},
               {layout.slots.offset, plan.state_quads}}};
  for (const Constant& constant : plan.constants)
    machine.copy(constant.bytes.data(), memory() + constant.offset, constant.bytes.size());
  machine.wait();
}

float* ModelState::fetch(const sdk::State& state, bool to_write) {
  const Layout& layout = plan_.layout;
  int32_t first = layout.progress.offset + kQuadsIn<Progress>;
  if (state.kind == Kind::variable)
    first = regions_[plan_.packing.is_parameter[state.variable] ? 0 : 1].first;
  if (state.kind == Kind::gradient) first = layout.gradients.offset;
  if (state.kind == Kind::slot) first = layout.slots.offset + (state.slot * layout.parameter_quads);
  for (Region& region : regions_) {
    if (first < region.first || first >= region.end) continue;
    if (!region.is_current) {
      machine_.copy(memory() + region.first, copy_.get() + region.first,
                    (region.end - region.first) * sizeof(Quad));
      machine_.wait();
    }
    region.is_current = true;
    region.is_written = region.is_written || to_write;
  }
  return reinterpret_cast<float*>(copy_.get() + first);
}

void ModelState::read(const sdk::State& state, void* destination) {
  const float* const floats = fetch(state, false);
  if (state.kind == Kind::step_counts) {
    std::memcpy(destination, floats, plan_.layout.group_count * sizeof(int64_t));
    return;
  }
  auto* next = static_cast<float*>(destination);
  for (const int32_t place : plan_.packing.places[state.variable]) *next++ = floats[place];
}

void ModelState::write(const sdk::State& state, const void* source) {
  float* const floats = fetch(state, true);
  if (state.kind == Kind::step_counts) {
    std::memcpy(floats, source, plan_.layout.group_count * sizeof(int64_t));
    return;
  }
  const auto* next = static_cast<const float*>(source);
  for (const int32_t place : plan_.packing.places[state.variable]) floats[place] = *next++;
}

// Inference is waited for, so the copy is never written to while it is on its way.
void ModelState::prepare_launch(bool trains) {
  for (Region& region : regions_) {
    if (region.is_written) {
      machine_.copy(copy_.get() + region.first, memory() + region.first,
                    (region.end - region.first) * sizeof(Quad));
    }
    region.is_written = false;
    region.is_current = region.is_current && !trains;
  }
}

}  // namespace trainhost::cuda::fused
