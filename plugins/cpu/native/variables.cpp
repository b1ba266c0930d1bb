#include "native/variables.hpp"

#include <algorithm>
#include <array>

#include "native/kernels/transpose.hpp"

namespace trainhost::cpu {
namespace {

Placement place(const sdk::Variable& variable, Index offset, Index lanes) {
  const Index outputs = variable.shape.at(0);
  Index stride = round_up(outputs, lanes);
  if (stride % 256 == 0) stride += lanes;  // else a column's rows compete for a few cache sets
  return {offset, outputs, sdk::element_count(variable.shape) / outputs, stride, variable.group};
}

// Through a tile, since the kernel stores whole, aligned vectors.
void read_matrix(const Placement& placement, const float* from, float* to) {
  constexpr Index kOutputs = 16;
  constexpr Index kInputs = 256;
  alignas(64) std::array<float, kOutputs * kInputs> tile;
  for (Index input = 0; input < placement.fan_in; input += kInputs) {
    const Index inputs = std::min(kInputs, placement.fan_in - input);
    for (Index output = 0; output < placement.outputs; output += kOutputs) {
      const Index outputs = std::min(kOutputs, placement.outputs - output);
      kernels::transpose(from + (input * placement.stride) + output, placement.stride, inputs,
                         outputs, {tile.data(), kInputs});
      for (Index row = 0; row < outputs; ++row)
        std::copy_n(&tile[row * kInputs], inputs, to + ((output + row) * placement.fan_in) + input);
    }
  }
}

}  // namespace

Variables::Variables(const sdk::Program& program, Index slot_count, Arena& arena, Index lanes,
                     Index threads)
    : placements_(program.variables.size()) {
  Index size = 0;
  for (const bool parameters : {true, false}) {
    for (size_t index = 0; index < placements_.size(); ++index) {
      const sdk::Variable& variable = program.variables[index];
      if (variable.is_parameter != parameters) continue;
      const Placement& placement = placements_[index] = place(variable, size, lanes);
      size += placement.fan_in * placement.stride;
      if (!parameters) continue;
      if (segments_.empty() || segments_.back().group != variable.group) {
        segments_.push_back({{placement.offset, size}, variable.group});
      }
      parameter_size_ = segments_.back().range.end = size;
    }
  }
  values_ = arena.reserve<float>(Use::parameters, size);
  gradients_ = arena.reserve<float>(Use::gradients, parameter_size_, threads);
  slots_ = arena.reserve<float>(Use::optimizer, parameter_size_, slot_count);
  step_counts_ = arena.reserve<int64_t>(Use::optimizer, program.group_count);
}

void Variables::clear_gradients(const Pass& pass) const {
  if (pass.thread == 0 && pass.step->settings.accumulate != 0) return;
  std::fill_n(gradients(pass.thread), parameter_size_, 0.0F);
}

float* Variables::array_of(const sdk::State& state) const {
  float* array = values();
  if (state.kind == sdk::State::Kind::gradient) array = gradients(0);
  if (state.kind == sdk::State::Kind::slot) array = slot(static_cast<Index>(state.slot));
  return array + placement(state.variable).offset;
}

void Variables::read(const sdk::State& state, void* destination) const {
  if (state.kind == sdk::State::Kind::step_counts) {
    std::copy_n(step_counts(), state.shape[0], static_cast<int64_t*>(destination));
    return;
  }
  const Placement& own = placement(state.variable);
  auto* to = static_cast<float*>(destination);
  if (own.fan_in == 1) {
    std::copy_n(array_of(state), own.outputs, to);
  } else {
    read_matrix(own, array_of(state), to);
  }
}

void Variables::write(const sdk::State& state, const void* source) const {
  if (state.kind == sdk::State::Kind::step_counts) {
    std::copy_n(static_cast<const int64_t*>(source), state.shape[0], step_counts());
    return;
  }
  const auto* from = static_cast<const float*>(source);
  const Placement& own = placement(state.variable);
  if (own.fan_in == 1) {
    std::copy_n(from, own.outputs, array_of(state));
  } else {
    kernels::transpose(from, own.fan_in, own.outputs, own.fan_in, {array_of(state), own.stride});
  }
}

}  // namespace trainhost::cpu
