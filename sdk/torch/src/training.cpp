// Training's tensors. step.cpp has what is done with them.
#include "training.hpp"

#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "ops.hpp"

namespace trainhost::kit {
namespace {

constexpr std::array kScalerNames{"plugin/loss_scale/scale", "plugin/loss_scale/growth_count",
                                  "plugin/loss_scale/floor_overflows"};
constexpr double kFirstLossScale = 65536;

}  // namespace

Training::Training(const sdk::Program& program, sdk::PrecisionPolicy precision, c10::Device device,
                   int64_t max_samples)
    : program_(program),
      precision_(std::move(precision)),
      optimizer_(sdk::read_optimizer(program.optimizer)),
      offsets_(program.variables.size()) {
  const at::TensorOptions floats = at::device(device).dtype(at::kFloat);
  const at::TensorOptions integers = floats.dtype(at::kLong);
  for (int32_t index = 0; index < program.group_count; ++index) add_group(index, floats);
  for (const sdk::Variable& variable : program.variables) {
    buffers_.push_back(variable.is_parameter ? at::Tensor() : at::zeros(variable.shape, floats));
  }
  for (const std::vector<int32_t>* indices : {&program.inputs, &program.targets}) {
    for (const int32_t index : *indices) {
      const sdk::Value& value = program.values[index];
      sdk::Shape shape = value.shape;
      shape.insert(shape.begin(), max_samples);
      batch_.push_back(
          at::zeros(shape, sdk::same_type(value.dtype, sdk::kInt64) ? integers : floats));
    }
  }
  if (const std::vector<double> values = constant_values(program); !values.empty())
    constants_ = at::tensor(values).to(at::kFloat).to(device);
  controls_ = at::zeros({kStepControls + (int64_t{kGroupControls} * program.group_count)}, floats);
  counters_ = at::zeros({1 + std::ssize(program.nodes)}, integers);
  report_ = at::zeros({3}, floats);
  step_counts_ = at::zeros({program.group_count}, integers);
  bad_loss_ = at::zeros({1}, floats);
  if (!precision_.loss_scaling) return;
  for (size_t i = 0; i < kScalerNames.size(); ++i) scaler_.push_back(at::zeros({1}, floats));
  scaler_[0].fill_(kFirstLossScale);
}

void Training::add_group(int32_t index, const at::TensorOptions& floats) {
  Group group;
  group.index = index;
  for (size_t i = 0; i < program_.variables.size(); ++i) {
    const sdk::Variable& variable = program_.variables[i];
    if (variable.is_parameter && variable.group == index) group.members.push_back(i);
  }
  if (group.members.empty()) return;
  const auto size_of = [&](size_t i) { return sdk::element_count(program_.variables[i].shape); };
  // The roundest sizes first: each parameter is then as aligned as its size, with no gaps.
  std::ranges::stable_sort(group.members, std::greater(), [&](size_t i) {
    return std::countr_zero(static_cast<uint64_t>(size_of(i)));
  });
  int64_t size = 0;
  for (const size_t member : group.members) {
    offsets_[member] = size;
    size += size_of(member);
  }
  group.parameters = at::zeros({size}, floats);
  group.gradients = at::zeros({size}, floats);
  for (size_t i = 0; i < optimizer_.slots.size(); ++i)
    group.slots.push_back(at::zeros({size}, floats));
  groups_.push_back(std::move(group));
}

std::vector<float> Training::control_values(const sdk::Step& step, bool updates) {
  const auto limit = [](double value) {
    return value > 0 ? static_cast<float>(value) : std::numeric_limits<float>::max();
  };
  const ThStep& settings = step.settings;
  std::vector<float> values{static_cast<float>(settings.loss_factor),
                            settings.accumulate != 0 ? 1.0F : 0.0F, updates ? 1.0F : 0.0F,
                            limit(settings.clip_norm), limit(settings.clip_value)};
  for (const ThGroup& group : step.groups) {
    values.insert(values.end(),
                  {static_cast<float>(group.learning_rate), static_cast<float>(group.weight_decay),
                   group.frozen != 0 ? 0.0F : 1.0F});
  }
  return values;
}

at::Tensor Training::control(const Group& group, GroupControl which) const {
  return controls_[kStepControls + (int64_t{kGroupControls} * group.index) + which];
}

at::Tensor Training::view_in(const at::Tensor& flat, size_t variable) const {
  const sdk::Shape& shape = program_.variables[variable].shape;
  return flat.narrow(0, offsets_[variable], sdk::element_count(shape)).view(shape);
}

std::vector<at::Tensor> Training::variables() const {
  std::vector<at::Tensor> all = buffers_;
  for (const Group& group : groups_) {
    for (const size_t member : group.members) all[member] = view_in(group.parameters, member);
  }
  return all;
}

std::vector<at::Tensor> Training::bind_batch(int64_t samples) const {
  std::vector<at::Tensor> values(program_.values.size());
  auto next = batch_.begin();
  for (const std::vector<int32_t>* indices : {&program_.inputs, &program_.targets}) {
    for (const int32_t index : *indices) values[index] = next++->narrow(0, 0, samples);
  }
  return values;
}

std::vector<at::Tensor> Training::tensors() const {
  std::vector<at::Tensor> all{report_, controls_, counters_, step_counts_, bad_loss_};
  const auto add = [&](const std::vector<at::Tensor>& more) {
    for (const at::Tensor& tensor : more) {
      if (tensor.defined()) all.push_back(tensor);
    }
  };
  add(batch_);
  add(buffers_);
  add(scaler_);
  add({constants_});
  for (const Group& group : groups_) {
    add({group.parameters, group.gradients});
    add(group.slots);
  }
  return all;
}

std::vector<sdk::State> Training::state() const {
  std::vector<sdk::State> all = sdk::standard_state(program_, optimizer_);
  for (size_t i = 0; i < scaler_.size(); ++i) {
    all.push_back({kScalerNames.at(i), {1}, sdk::kFloat32, sdk::State::Kind::own, 0, i});
  }
  return all;
}

at::Tensor Training::tensor_of(const sdk::State& state) const {
  using Kind = sdk::State::Kind;
  if (state.kind == Kind::step_counts) return step_counts_;
  if (state.kind == Kind::own) return scaler_[state.slot];
  const sdk::Variable& variable = program_.variables[state.variable];
  if (!variable.is_parameter) return buffers_[state.variable];
  const Group& group = *std::ranges::find(groups_, variable.group, &Group::index);
  if (state.kind == Kind::slot) return view_in(group.slots[state.slot], state.variable);
  return view_in(state.kind == Kind::gradient ? group.gradients : group.parameters, state.variable);
}

void Training::reset() const {
  for (const at::Tensor& tensor : tensors()) {
    if (!tensor.is_same(constants_)) tensor.zero_();
  }
  if (!scaler_.empty()) scaler_[0].fill_(kFirstLossScale);
}

}  // namespace trainhost::kit
