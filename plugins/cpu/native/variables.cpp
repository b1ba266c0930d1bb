#include "native/variables.hpp"

#include <algorithm>
#include <array>

#include "native/kernels/optimizer.hpp"
#include "native/kernels/transpose.hpp"

namespace trainhost::cpu {
namespace {

// How the nodes read a variable, which decides its layout.
enum class Reading : uint8_t { flat, outputs_last, outputs_first };

std::vector<Reading> readings_of(const sdk::Program& program) {
  std::vector<Reading> readings(program.variables.size());
  std::vector<int32_t> variables(program.values.size(), -1);  // by value
  const auto note = [&](int32_t variable, Reading reading) {
    if (variable >= 0) readings.at(variable) = std::max(readings.at(variable), reading);
  };
  for (const sdk::Node& node : program.nodes) {
    if (node.op == "variable") {
      variables.at(node.outputs.at(0)) = node.variables.at(0);
    } else if (node.op == "convolution") {
      note(variables.at(node.inputs.at(1)), Reading::outputs_first);
    } else if (node.op == "permute" && node.integers("order").size() == 2) {
      note(variables.at(node.inputs.at(0)), Reading::outputs_first);
    } else if (node.op == "matmul") {
      note(variables.at(node.inputs.at(1)), Reading::outputs_last);
    } else if (node.op != "position_embedding" && node.op != "pooled_kernels") {
      for (const int32_t variable : node.variables) note(variable, Reading::outputs_first);
    }
  }
  return readings;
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
    : placements_(program.variables.size()),
      writers_(placements_.size(), program.loss.real_or("penalty", 0) > 0 ? 1 : 0),
      lanes_(lanes),
      threads_(threads),
      values_(arena.reserve<float>(Use::parameters, 0)),
      gradients_(arena.reserve<float>(Use::gradients, 0, threads)),
      is_bounded_(arena.reserve<bool>(Use::workspace, 1, threads)) {
  for (const sdk::Node& node : program.nodes) {
    for (const int32_t variable : node.variables) ++writers_.at(variable);
  }
  const std::vector<Reading> readings = readings_of(program);
  for (const bool parameters : {true, false}) {
    for (size_t index = 0; index < placements_.size(); ++index) {
      const sdk::Variable& variable = program.variables[index];
      if (variable.is_parameter != parameters) continue;
      const Index count = sdk::element_count(variable.shape);
      const bool outputs_last = readings[index] == Reading::outputs_last;
      Index outputs = outputs_last ? variable.shape.back() : count;
      if (readings[index] == Reading::outputs_first) outputs = variable.shape.at(0);
      Placement& placement = placements_[index] = derive(outputs, count / outputs, outputs_last);
      placement.group = variable.group;
      if (!parameters) continue;
      if (segments_.empty() || segments_.back().group != variable.group) {
        segments_.push_back({{placement.offset, size_}, variable.group});
      }
      parameter_size_ = segments_.back().range.end = size_;
    }
  }
  slots_ = arena.reserve<float>(Use::optimizer, parameter_size_, slot_count);
  step_counts_ = arena.reserve<int64_t>(Use::optimizer, program.group_count);
}

Placement Variables::derive(Index outputs, Index fan_in, bool outputs_last) {
  Index stride = round_up(outputs, lanes_);
  if (stride % 256 == 0) stride += lanes_;  // else a column's rows compete for a few cache sets
  const Placement placement{size_, outputs, fan_in, stride, 0, outputs_last};
  size_ += fan_in * stride;
  values_.fit(size_);
  gradients_.fit(size_);
  return placement;
}

Placement Variables::add_constant(const sdk::Node& node) {
  const std::span<const double> numbers = node.reals("values");
  return constants_
      .emplace_back(derive(sdk::element_count(node.integers("shape")), 1, false),
                    std::vector<float>(numbers.begin(), numbers.end()))
      .first;
}

bool Variables::share_gradient(int32_t variable) {
  const Placement& own = placement(variable);
  if (writers_[variable] > 1 || own.offset >= parameter_size_) return false;
  shared_gradients_[own.offset] = own.offset + (own.fan_in * own.stride);
  return true;
}

void Variables::initialize() const {
  for (const auto& [placement, numbers] : constants_) {
    for (Index i = 0; i < placement.outputs; ++i)
      values()[placement.offset + i] = numbers[i % std::ssize(numbers)];
  }
}

void Variables::clear_gradients(const Pass& pass) const {
  const bool accumulates = pass.step->settings.accumulate != 0;
  for_copied({accumulates && pass.thread == 0 ? parameter_size_ : 0, size_}, [&](Range range) {
    std::fill_n(gradients(pass.thread) + range.first, range.size(), 0.0F);
  });
  if (accumulates) return;
  for (const auto& [first, end] : shared_gradients_) {
    const Range mine = pass.share(end - first);
    std::fill_n(gradients(0) + first + mine.first, mine.size(), 0.0F);
  }
}

void Variables::bound_gradients(const Pass& pass) const {
  constexpr double kMostSquares = 1e24;
  *is_bounded_.data(pass.thread) =
      kernels::sum_of_squares(gradients(pass.thread), parameter_size_) < kMostSquares;
}

bool Variables::are_gradients_bounded() const {
  for (Index thread = 0; thread < threads_; ++thread) {
    if (!*is_bounded_.data(thread)) return false;
  }
  return true;
}

uint64_t Variables::untouched_gradient_bytes() const {
  Index floats = 0;
  for (const auto& [first, end] : shared_gradients_) floats += end - first;
  return floats * (threads_ - 1) * sizeof(float);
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
  if (own.step() == 1) {
    for (Index row = 0; row < own.fan_in; ++row)
      std::copy_n(array_of(state) + (row * own.stride), own.outputs, to + (row * own.outputs));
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
  if (own.step() == 1) {
    for (Index row = 0; row < own.fan_in; ++row)
      std::copy_n(from + (row * own.outputs), own.outputs, array_of(state) + (row * own.stride));
  } else {
    kernels::transpose(from, own.fan_in, own.outputs, own.fan_in, {array_of(state), own.stride});
  }
}

}  // namespace trainhost::cpu
