#include "plugins/cpu/runner.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace trainhost::testing {

Samples Samples::slice(int64_t first, int64_t count) const {
  const int64_t each = std::ssize(inputs) / std::ssize(labels);
  return {{inputs.begin() + (first * each), inputs.begin() + ((first + count) * each)},
          {labels.begin() + first, labels.begin() + first + count}};
}

Samples draw_samples(const sdk::Program& program, int64_t count, float offset,
                     std::mt19937& random) {
  std::normal_distribution<float> normal(offset, 1);
  Samples samples;
  samples.inputs.resize(count * sdk::element_count(program.values[program.inputs[0]].shape));
  samples.labels.resize(count);
  for (float& input : samples.inputs) input = normal(random);
  const int64_t classes =
      program.values[program.outputs[0]].shape[0] / program.loss.integer_or("members", 1);
  if (program.loss.op != "cross_entropy") {
    samples.targets.resize(count * sdk::element_count(program.values[program.targets[0]].shape));
    for (float& target : samples.targets) {
      if (program.loss.op == "step_cross_entropy") {
        target = static_cast<float>(random() % (classes + 1)) - 1;
      } else if (program.loss.op == "binary_cross_entropy") {
        target = static_cast<float>(random() % 2);
      } else {
        target = normal(random) - offset;
      }
    }
    return samples;
  }
  for (int64_t& label : samples.labels) label = static_cast<int64_t>(random() % classes);
  return samples;
}

Runner Runner::native(const sdk::Program& program, const Arrays& weights, int64_t max_samples,
                      int threads, cpu::Precision precision) {
  return {program, weights,
          cpu::compile_native(program, max_samples, {threads, 1}, sdk::Host(nullptr), precision)};
}

Runner::Runner(const sdk::Program& program, const Arrays& weights,
               std::unique_ptr<sdk::Executable> executable)
    : groups(program.group_count, ThGroup{sizeof(ThGroup), 0, 0.01, 0, 0}),
      outputs_(sdk::element_count(program.values[program.outputs[0]].shape)),
      executable_(std::move(executable)) {
  for (size_t i = 0; i < weights.size(); ++i) write(program.variables[i].name, weights[i]);
}

template <class Call>
ThResult Runner::run(Samples& samples, int64_t first_place, Call call) {
  void* const inputs = samples.inputs.data();
  void* const labels =
      samples.targets.empty() ? static_cast<void*>(samples.labels.data()) : samples.targets.data();
  const int64_t count = std::ssize(samples.labels);
  sdk::Step full{step, groups};
  if (step.loss_factor == 0) full.settings.loss_factor = 1 / static_cast<double>(count);
  (*executable_.*call)({count, first_place, {&inputs, 1}, {&labels, 1}}, full);
  return executable_->next_result(true).value_or(ThResult{0, -1, 0, 0, 0, 0});
}

ThResult Runner::forward_backward(Samples samples, int64_t first_place) {
  return run(samples, first_place, &sdk::Executable::forward_backward);
}

ThResult Runner::train_step(Samples samples) {
  return run(samples, 0, &sdk::Executable::train_step);
}

ThResult Runner::apply_update() {
  executable_->apply_update({step, groups});
  return executable_->next_result(true).value_or(ThResult{0, -1, 0, 0, 0, 0});
}

std::vector<float> Runner::infer(Samples samples) {
  std::vector<float> logits(samples.labels.size() * outputs_);
  void* const inputs = samples.inputs.data();
  void* const outputs = logits.data();
  executable_->infer({std::ssize(samples.labels), 0, {&inputs, 1}, {}}, {&outputs, 1});
  return logits;
}

Tensors Runner::state() {
  Tensors tensors;
  for (const sdk::State& state : executable_->state()) {
    std::vector<float>& values = tensors[state.name];
    values.resize(sdk::element_count(state.shape));
    if (sdk::same_type(state.dtype, sdk::kFloat32)) {
      executable_->read_state(state, values.data());
      continue;
    }
    std::vector<int64_t> counts(values.size());
    executable_->read_state(state, counts.data());
    std::ranges::transform(counts, values.begin(), [](int64_t n) { return static_cast<float>(n); });
  }
  return tensors;
}

void Runner::write(const std::string& name, const std::vector<float>& values) {
  const std::vector<sdk::State> all = executable_->state();
  const sdk::State& state = all.at(std::ranges::find(all, name, &sdk::State::name) - all.begin());
  if (sdk::same_type(state.dtype, sdk::kFloat32)) {
    executable_->write_state(state, values.data());
  } else {
    executable_->write_state(state, std::vector<int64_t>(values.begin(), values.end()).data());
  }
}

double largest(const std::vector<float>& values) {
  return largest_difference(values, std::vector<float>(values.size()));
}

double largest_difference(const std::vector<float>& a, const std::vector<float>& b) {
  double most = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(double{a[i]} - b.at(i));
    if (std::isnan(difference)) return std::numeric_limits<double>::infinity();
    most = std::max(most, difference);
  }
  return most;
}

}  // namespace trainhost::testing
