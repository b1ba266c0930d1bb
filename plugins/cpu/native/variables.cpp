#include "native/variables.hpp"

#include <algorithm>

namespace trainhost::cpu {
namespace {

Placement place(const sdk::Variable& variable, Index offset, Index lanes) {
  const Index outputs = variable.shape.at(0);
  Index stride = round_up(outputs, lanes);
  if (stride % 256 == 0) stride += lanes;  // else a column's rows compete for a few cache sets
  return {offset, outputs, sdk::element_count(variable.shape) / outputs, stride, variable.group};
}

// Calls copy(PyTorch's index, ours) for each element, in bands that keep both sides in the cache.
template <class Copy>
void for_elements(const Placement& placement, const Copy& copy) {
  constexpr Index kBand = 16;
  for (Index band = 0; band < placement.outputs; band += kBand) {
    for (Index input = 0; input < placement.fan_in; ++input) {
      for (Index output = band; output < std::min(band + kBand, placement.outputs); ++output) {
        copy((output * placement.fan_in) + input, (input * placement.stride) + output);
      }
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
  const float* from = array_of(state);
  auto* to = static_cast<float*>(destination);
  for_elements(placement(state.variable),
               [=](Index theirs, Index ours) { to[theirs] = from[ours]; });
}

void Variables::write(const sdk::State& state, const void* source) const {
  if (state.kind == sdk::State::Kind::step_counts) {
    std::copy_n(static_cast<const int64_t*>(source), state.shape[0], step_counts());
    return;
  }
  const auto* from = static_cast<const float*>(source);
  float* to = array_of(state);
  for_elements(placement(state.variable),
               [=](Index theirs, Index ours) { to[ours] = from[theirs]; });
}

}  // namespace trainhost::cpu
