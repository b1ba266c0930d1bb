#include "commands/conformance/exercise.hpp"

#include "commands/conformance/backends.hpp"
#include "commands/conformance/violation.hpp"
#include "device/op_support.hpp"
#include "store/tensor_file.hpp"

namespace trainhost::conformance {
namespace {

// Leaves only the warnings that this call logs.
Executable compile_alone(const Device& device, const sdk::Program& program,
                         const sdk::CompileOptions& options) {
  if (const std::string reason = unfit_without_extension(device.plugin(), program); !reason.empty())
    throw Refusal("compile", TH_UNSUPPORTED, reason);
  recent_warnings();
  return device.compile(program, options);
}

}  // namespace

Exercise::Exercise(const Device& device, const Case& model, const sdk::CompileOptions& options)
    : executable(compile_alone(device, model.model.program, options)),
      case_(model),
      groups_(
          step_groups(model.model.groups, model.config.learning_rate, model.config.weight_decay)) {
  require_named_backend(device, model.model.program, options, executable.backend());
  for (size_t i = 0; i < model.start.size(); ++i) {
    const sdk::Variable& variable = model.model.program.variables[i];
    executable.write_state(variable.name, variable.shape, model.start[i]);
    if (model.config.ema_decay > 0 && variable.is_parameter)
      executable.write_state("optimizer/ema/" + variable.name, variable.shape, model.start[i]);
  }
}

ThStep Exercise::step(int64_t update) const {
  auto step = sdk::blank_record<ThStep>();
  step.update = update;
  if (case_.parts_of(update).size() > 1)
    step.loss_factor = 1 / static_cast<double>(case_.samples());
  step.clip_norm = case_.config.grad_clip_norm;
  step.clip_value = case_.config.grad_clip_value;
  step.groups = sdk::array_of(groups_);
  return step;
}

BatchView Exercise::batch(int64_t first, int64_t samples) const {
  const void* targets = &case_.labels[first];
  if (!case_.config.task.classifies())
    targets = &case_.targets[first * (std::ssize(case_.targets) / case_.samples())];
  return {samples, first, &case_.inputs[first * executable.input_size()], targets};
}

BatchView Exercise::part(int64_t update, int64_t place, int64_t samples) const {
  const int64_t first = case_.is_short(update) ? case_.samples() - case_.short_batch : 0;
  BatchView view = batch(first + place, samples);
  view.first_place = place;
  return view;
}

ThResult Exercise::results(int64_t update, int64_t samples) {
  ThResult all{};
  while (const std::optional<ThResult> result = executable.next_result(true)) {
    require(result->update == update, "the result of update {} says update {}", update,
            result->update);
    all.outcome = result->outcome;
    all.samples += result->samples;
    all.loss_sum += result->loss_sum;
    all.gradient_norm += result->gradient_norm;
  }
  require(all.samples == samples, "the results count {} samples, not {}", all.samples, samples);
  return all;
}

ThResult Exercise::accumulate(int64_t update) {
  ThStep settings = step(update);
  int64_t first = 0;
  for (const int64_t samples : case_.parts_of(update)) {
    executable.forward_backward(part(update, first, samples), settings);
    settings.accumulate = 1;
    first += samples;
  }
  return results(update, first);
}

ThResult Exercise::apply(int64_t update) {
  executable.apply_update(step(update));
  return results(update, 0);
}

ThResult Exercise::update(int64_t update) {
  if (const std::vector<int64_t> parts = case_.parts_of(update); parts.size() == 1) {
    executable.train_step(part(update, 0, parts[0]), step(update));
    return results(update, parts[0]);
  }
  const double loss_sum = accumulate(update).loss_sum;
  ThResult result = apply(update);
  result.loss_sum = loss_sum;
  return result;
}

std::vector<float> Exercise::infer(const BatchView& samples) {
  std::vector<float> outputs(samples.samples * executable.output_size());
  executable.infer(samples, outputs.data());
  return outputs;
}

std::vector<float> Exercise::read(const std::string& prefix, const sdk::Variable& variable) const {
  std::vector<float> values;
  executable.read_state(prefix + variable.name, variable.shape, values);
  return values;
}

Snapshot Exercise::snapshot() const {
  std::vector<StateEntry> entries = executable.training_state();
  for (const sdk::Variable& variable : case_.model.program.variables)
    entries.push_back({variable.name, sdk::kFloat32, variable.shape});
  Snapshot all;
  for (const StateEntry& entry : entries) {
    all[entry.name].resize(byte_size(entry.dtype, entry.shape));
    executable.read_state(entry, all[entry.name].data());
  }
  return all;
}

void Exercise::restore(const Snapshot& snapshot) {
  for (const StateEntry& entry : executable.state()) {
    if (snapshot.contains(entry.name))
      executable.write_state(entry, snapshot.at(entry.name).data());
  }
}

std::string first_difference(const Snapshot& one, const Snapshot& other) {
  for (const auto& [name, bytes] : one) {
    if (!other.contains(name) || other.at(name) != bytes) return name;
  }
  return "";
}

}  // namespace trainhost::conformance
