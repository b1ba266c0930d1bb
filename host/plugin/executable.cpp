#include "plugin/executable.hpp"

#include <array>

#include "failure.hpp"

namespace trainhost {

Executable::Executable(const Plugin& plugin, const sdk::Program& program, ThExecutable* handle,
                       const ThExecutableInfo& info)
    : plugin_(plugin),
      program_(program),
      handle_(handle),
      backend_(sdk::field_text(info.backend)),
      input_(port(program.inputs.at(0))),
      target_(port(program.targets.at(0))),
      output_(port(program.outputs.at(0))) {}

Executable::~Executable() {
  Plugin::notify(plugin_.executable.destroy, handle_);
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

template <class Function>
void Executable::run_batch(Function function, const BatchView& batch, const ThStep& step) {
  const std::array tensors{input_.tensor(batch.inputs, batch.samples),
                           target_.tensor(batch.targets, batch.samples)};
  const ThBatch record{sizeof record, batch.samples, batch.first_place, sdk::array_of(tensors)};
  plugin_.call("run a training step", function, handle_, &record, &step);
  ++queued_;
}

void Executable::forward_backward(const BatchView& batch, const ThStep& step) {
  run_batch(plugin_.executable.forward_backward, batch, step);
}

void Executable::apply_update(const ThStep& step) {
  plugin_.call("update the weights", plugin_.executable.apply_update, handle_, &step);
  ++queued_;
}

void Executable::train_step(const BatchView& batch, const ThStep& step) {
  if (plugin_.executable.train_step != nullptr) {
    run_batch(plugin_.executable.train_step, batch, step);
  } else {
    forward_backward(batch, step);
    apply_update(step);
  }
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

void Executable::read_state(const std::string& name, const sdk::Shape& shape,
                            std::vector<float>& values) const {
  values.resize(sdk::element_count(shape));
  const DLTensor tensor = sdk::host_tensor(values.data(), sdk::kFloat32, shape);
  plugin_.call("read " + name, plugin_.executable.read_state, handle_, name.c_str(), &tensor);
}

void Executable::write_state(const std::string& name, const sdk::Shape& shape,
                             std::span<const float> values) {
  const DLTensor tensor = sdk::host_tensor(values.data(), sdk::kFloat32, shape);
  plugin_.call("write " + name, plugin_.executable.write_state, handle_, name.c_str(), &tensor);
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
