#include "device/executable.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/failure.hpp"

namespace trainhost {

std::vector<StateEntry> state_entries(const ThExecutableInfo& info) {
  std::vector<StateEntry> entries;
  for (const ThStateInfo& state : sdk::elements_of<ThStateInfo>(info.state)) {
    entries.push_back({std::string(sdk::text_of(state.name)), state.dtype,
                       sdk::elements_of<int64_t>(state.shape)});
  }
  return entries;
}

Executable::Executable(const Plugin& plugin, const sdk::Program& program, ThExecutable* handle,
                       const ThExecutableInfo& info, std::vector<size_t> origins)
    : plugin_(plugin),
      program_(program),
      origins_(std::move(origins)),
      handle_(handle),
      backend_(sdk::field_text(info.backend)),
      state_(state_entries(info)),
      input_(port(program.inputs.at(0))),
      target_(port(program.targets.at(0))),
      output_(port(program.outputs.at(0))) {}

Executable::~Executable() {
  release();
}

void Executable::release() {
  if (handle_ != nullptr)
    Plugin::notify(plugin_.executable.destroy, std::exchange(handle_, nullptr));
}

Executable::Port Executable::port(int32_t value) const {
  Port port{program_.values.at(value), program_.values.at(value).shape};
  port.shape.insert(port.shape.begin(), 0);
  return port;
}

ThNamedTensor Executable::Port::tensor(const void* data, int64_t samples) {
  shape[0] = samples;
  return {sizeof(ThNamedTensor), value.name.c_str(), sdk::host_tensor(data, value.dtype, shape)};
}

template <class Function, class... More>
void Executable::run_batch(Function function, const BatchView& batch, const ThStep& step,
                           More... more) {
  const std::array tensors{input_.tensor(batch.inputs, batch.samples),
                           target_.tensor(batch.targets, batch.samples)};
  const ThBatch record{sizeof record, batch.samples, batch.first_place, sdk::array_of(tensors)};
  plugin_.call("run a training step", function, handle_, &record, &step, more...);
}

void Executable::forward_backward(const BatchView& batch, const ThStep& step) {
  run_batch(plugin_.executable.forward_backward, batch, step);
  ++queued_;
}

void Executable::apply_update(const ThStep& step) {
  plugin_.call("update the weights", plugin_.executable.apply_update, handle_, &step);
  ++queued_;
}

void Executable::train_step(const BatchView& batch, const ThStep& step) {
  if (plugin_.executable.train_step != nullptr) {
    run_batch(plugin_.executable.train_step, batch, step);
    ++queued_;
  } else {
    forward_backward(batch, step);
    apply_update(step);
  }
}

bool Executable::keep_samples(int64_t count) {
  const ThSampleCalls& calls = plugin_.samples;
  if (calls.keep_samples == nullptr || calls.write_samples == nullptr ||
      calls.train_on_rows == nullptr)
    return false;
  int32_t kept = 0;
  plugin_.call("make room for the samples", calls.keep_samples, handle_, count, &kept);
  return kept != 0;
}

void Executable::write_samples(int64_t first, const BatchView& batch) {
  const std::array tensors{input_.tensor(batch.inputs, batch.samples),
                           target_.tensor(batch.targets, batch.samples)};
  const ThBatch record{sizeof record, batch.samples, 0, sdk::array_of(tensors)};
  plugin_.call("keep the samples", plugin_.samples.write_samples, handle_, first, &record);
}

void Executable::train_on_rows(std::span<const int64_t> rows, int64_t first_place,
                               const ThStep& step, bool updates) {
  const ThRows record{sizeof record, updates ? 1 : 0, first_place, sdk::array_of(rows)};
  plugin_.call("run a training step", plugin_.samples.train_on_rows, handle_, &record, &step);
  ++queued_;
}

void Executable::reduce(int64_t own_samples, int64_t all_samples) {
  plugin_.call("add up the ranks' gradients", plugin_.ranks.reduce, handle_, own_samples,
               all_samples);
}

std::optional<ThResult> Executable::next_result(bool wait) {
  if (queued_ == 0) return std::nullopt;
  auto result = sdk::blank_record<ThResult>();
  int32_t found = 0;
  plugin_.call("finish a training step", plugin_.executable.next_result, handle_, wait ? 1 : 0,
               &result, &found);
  if (found == 0 && wait) {
    fail(ExitCode::backend_unavailable, "the {} plugin lost a step's result; tell its author",
         plugin_.name);
  }
  if (found == 0) return std::nullopt;
  --queued_;
  return result;
}

void Executable::infer(const BatchView& batch, float* outputs) {
  const std::array given{input_.tensor(batch.inputs, batch.samples)};
  const std::array wanted{output_.tensor(outputs, batch.samples)};
  const ThBatch in{sizeof in, batch.samples, 0, sdk::array_of(given)};
  const ThBatch out{sizeof out, batch.samples, 0, sdk::array_of(wanted)};
  plugin_.call("run inference", plugin_.executable.infer, handle_, &in, &out);
}

std::vector<ThLayerTime> Executable::time_layers(const BatchView& batch, const ThStep& step) {
  if (plugin_.profile.time_layers == nullptr) return {};
  std::vector layers(origins_.size() + 1, sdk::blank_record<ThLayerTime>());
  std::vector<ThLayerTime*> outputs(layers.size());
  for (size_t i = 0; i < layers.size(); ++i) outputs[i] = &layers[i];
  run_batch(plugin_.profile.time_layers, batch, step, outputs.data());
  const auto is_timed = [](const ThLayerTime& layer) { return layer.forward_seconds > 0; };
  if (std::ranges::none_of(layers, is_timed)) return {};
  std::vector sums(program_.nodes.size() + 1, sdk::blank_record<ThLayerTime>());
  for (ThLayerTime& sum : sums) sum.fused = 1;
  for (size_t i = 0; i < layers.size(); ++i) {
    ThLayerTime& sum = i < origins_.size() ? sums[origins_[i]] : sums.back();
    sum.forward_seconds += layers[i].forward_seconds;
    sum.backward_seconds += layers[i].backward_seconds;
    sum.fused = std::min(sum.fused, layers[i].fused);
  }
  return sums;
}

std::vector<StateEntry> Executable::training_state() const {
  std::vector<StateEntry> entries = state_;
  std::erase_if(entries, [&](const StateEntry& entry) {
    return entry.name.starts_with("gradient/") ||
           std::ranges::count(program_.variables, entry.name, &sdk::Variable::name) > 0;
  });
  return entries;
}

void Executable::read_state(const StateEntry& entry, void* destination) const {
  const DLTensor tensor = sdk::host_tensor(destination, entry.dtype, entry.shape);
  plugin_.call("read " + entry.name, plugin_.executable.read_state, handle_, entry.name.c_str(),
               &tensor);
}

void Executable::write_state(const StateEntry& entry, const void* source) {
  const DLTensor tensor = sdk::host_tensor(source, entry.dtype, entry.shape);
  plugin_.call("write " + entry.name, plugin_.executable.write_state, handle_, entry.name.c_str(),
               &tensor);
}

void Executable::read_state(const std::string& name, const sdk::Shape& shape,
                            std::vector<float>& values) const {
  values.resize(sdk::element_count(shape));
  read_state({name, sdk::kFloat32, shape}, values.data());
}

void Executable::write_state(const std::string& name, const sdk::Shape& shape,
                             std::span<const float> values) {
  write_state({name, sdk::kFloat32, shape}, values.data());
}

void Executable::read_weights(Weights& weights) const {
  weights.resize(program_.variables.size());
  for (size_t i = 0; i < program_.variables.size(); ++i) {
    read_state(program_.variables[i].name, program_.variables[i].shape, weights[i]);
  }
}

void Executable::write_weights(const Weights& weights) {
  for (size_t i = 0; i < program_.variables.size(); ++i) {
    write_state(program_.variables[i].name, program_.variables[i].shape, weights.at(i));
  }
}

}  // namespace trainhost
