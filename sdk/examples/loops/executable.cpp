// A step: the nodes forward, the loss, the nodes backward, and the optimizer.
#include <trainhost/dropout.h>
#include <trainhost/sdk/primitives.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "loops.hpp"

namespace loops {
namespace {

class Executable final : public sdk::Executable {
 public:
  explicit Executable(const sdk::Program& program)
      : program_(program),
        optimizer_(sdk::read_optimizer(program.optimizer)),
        is_shared_(sdk::shared_values(program)),
        step_counts_(program.group_count) {
    for (const sdk::Variable& variable : program.variables) {
      Tensor& tensor = variables_.emplace_back(Tensor{variable.shape});
      tensor.gradients = tensor.values;
      slots_.emplace_back(variable.is_parameter ? optimizer_.slots.size() : 0, tensor.values);
    }
  }

  std::string backend() const override { return TH_EAGER_BACKEND; }

  void forward_backward(const sdk::Batch& batch, const sdk::Step& step) override {
    results_.push(add_gradients(batch, step));
  }
  void apply_update(const sdk::Step& step) override { results_.push(update(step, {})); }
  void train_step(const sdk::Batch& batch, const sdk::Step& step) override {
    results_.push(update(step, add_gradients(batch, step)));
  }
  std::optional<ThResult> next_result(bool /*wait*/) override { return results_.pop(); }

  void infer(const sdk::Batch& batch, std::span<void* const> outputs) override {
    forward(batch, {});
    Tensor& output = values_[program_.outputs[0]];
    auto* next = static_cast<float*>(outputs[0]);
    for (int64_t sample = 0; sample < batch.samples; ++sample)
      next = std::copy_n(output.row(sample), output.size(), next);
  }

  std::vector<sdk::State> state() const override {
    return sdk::standard_state(program_, optimizer_);
  }
  void read_state(const sdk::State& state, void* destination) override {
    std::ranges::copy(bytes_of(state), static_cast<std::byte*>(destination));
  }
  void write_state(const sdk::State& state, const void* source) override {
    std::memcpy(bytes_of(state).data(), source, bytes_of(state).size());
  }

 private:
  std::span<std::byte> bytes_of(const sdk::State& state) {
    using Kind = sdk::State::Kind;
    if (state.kind == Kind::step_counts) return std::as_writable_bytes(std::span(step_counts_));
    if (state.kind == Kind::slot)
      return std::as_writable_bytes(std::span(slots_[state.variable][state.slot]));
    Tensor& variable = variables_[state.variable];
    return std::as_writable_bytes(
        std::span(state.kind == Kind::gradient ? variable.gradients : variable.values));
  }

  // Inference has a step without groups.
  void run(size_t index, const sdk::Batch& batch, const sdk::Step& step, bool is_backward) {
    const sdk::Node& node = program_.nodes[index];
    Call call{node, {}, {}, values_[node.outputs[0]], is_backward, !step.groups.empty()};
    for (const int32_t input : node.inputs) call.inputs.push_back(&values_[input]);
    for (const int32_t variable : node.variables) {
      call.variables.push_back(&variables_[variable]);
      call.tracks_statistics =
          call.trains && step.groups[program_.variables[variable].group].frozen_statistics == 0;
    }
    call.dropout_key =
        th_dropout_key(program_.seed, step.settings.update, sdk::dropout_stream(program_, index));
    call.first_place = batch.first_place;
    find_kernel(node)(call);
  }

  void forward(const sdk::Batch& batch, const sdk::Step& step) {
    values_.clear();
    for (size_t i = 0; i < program_.values.size(); ++i)
      values_.push_back({program_.values[i].shape, is_shared_[i] ? 1 : batch.samples});
    std::vector<float>& inputs = values_[program_.inputs[0]].values;
    std::copy_n(static_cast<const float*>(batch.inputs[0]), inputs.size(), inputs.begin());
    for (size_t index = 0; index < program_.nodes.size(); ++index) run(index, batch, step, false);
  }

  double loss_of(const sdk::Batch& batch, double factor) {
    sdk::check_labels(program_, batch);
    Tensor& output = values_[program_.outputs[0]];
    Tensor& target = values_[program_.targets[0]];
    if (sdk::same_type(program_.values[program_.targets[0]].dtype, sdk::kInt64)) {
      std::copy_n(static_cast<const int64_t*>(batch.targets[0]), batch.samples, target.row(0));
    } else {
      std::copy_n(static_cast<const float*>(batch.targets[0]), target.values.size(), target.row(0));
    }
    double total = 0;
    for (int64_t sample = 0; sample < batch.samples; ++sample) {
      total += add_loss(program_.loss, std::span(output.row(sample), output.size()),
                        std::span(target.row(sample), target.size()), factor,
                        output.gradient_row(sample));
    }
    const double penalty = program_.loss.real_or("penalty", 0) * static_cast<double>(batch.samples);
    for (size_t index = 0; penalty != 0 && index < variables_.size(); ++index) {
      if (!program_.variables[index].is_parameter) continue;
      Tensor& variable = variables_[index];
      for (size_t i = 0; i < variable.values.size(); ++i) {
        const double weight = variable.values[i];
        total += penalty * (std::abs(weight) + (weight * weight));
        variable.gradients[i] +=
            factor * penalty * ((weight == 0 ? 0 : std::copysign(1, weight)) + (2 * weight));
      }
    }
    return total;
  }

  ThResult add_gradients(const sdk::Batch& batch, const sdk::Step& step) {
    if (step.settings.accumulate == 0) {
      are_losses_finite_ = true;
      for (Tensor& variable : variables_) std::ranges::fill(variable.gradients, 0.0F);
    }
    forward(batch, step);
    const double loss = loss_of(batch, step.settings.loss_factor);
    for (size_t index = program_.nodes.size(); index-- > 0;) {
      const sdk::Node& node = program_.nodes[index];
      if (sdk::passes_gradient(node) && !values_[node.outputs[0]].gradients.empty())
        run(index, batch, step, true);
    }
    are_losses_finite_ = are_losses_finite_ && std::isfinite(loss);
    return {
        0, sdk::update_outcome(are_losses_finite_, 0), step.settings.update, batch.samples, loss,
        0};
  }

  ThResult update(const sdk::Step& step, ThResult result) {
    std::vector<size_t> learning;
    double squares = 0;
    for (size_t index = 0; index < variables_.size(); ++index) {
      const sdk::Variable& variable = program_.variables[index];
      if (!variable.is_parameter || step.groups[variable.group].frozen != 0) continue;
      learning.push_back(index);
      for (const double gradient : variables_[index].gradients) squares += gradient * gradient;
    }
    result.update = step.settings.update;
    result.gradient_norm = std::sqrt(squares);
    result.outcome = sdk::update_outcome(are_losses_finite_, result.gradient_norm);
    if (result.outcome != TH_OUTCOME_DONE) return result;
    for (size_t group = 0; group < step_counts_.size(); ++group)
      step_counts_[group] += step.groups[group].frozen == 0 ? 1 : 0;
    for (const size_t index : learning) descend(index, step, result.gradient_norm);
    return result;
  }

  void descend(size_t index, const sdk::Step& step, double norm) {
    using Kind = sdk::Optimizer::Kind;
    const sdk::Optimizer& rule = optimizer_;
    const ThGroup& group = step.groups[program_.variables[index].group];
    const int64_t count = step_counts_[program_.variables[index].group];
    const double first_correction = 1 - std::pow(rule.beta1, count);
    const double second_correction = 1 - std::pow(rule.beta2, count);
    const double scale = sdk::clip_factor(step.settings, norm);
    const double limit = step.settings.clip_value > 0 ? step.settings.clip_value : HUGE_VAL;
    std::vector<std::vector<float>>& slots = slots_[index];
    Tensor& variable = variables_[index];
    for (size_t i = 0; i < variable.values.size(); ++i) {
      float& weight = variable.values[i];
      const double decay = group.weight_decay * weight;
      const double gradient = std::clamp(scale * variable.gradients[i], -limit, limit) +
                              (rule.kind == Kind::adamw ? 0 : decay);
      double change = 0;
      if (rule.kind == Kind::sgd) {
        change = slots[0][i] = (rule.momentum * slots[0][i]) + gradient;
        if (rule.nesterov) change = gradient + (rule.momentum * change);
      } else if (rule.kind == Kind::rmsprop) {
        slots[0][i] = (rule.alpha * slots[0][i]) + ((1 - rule.alpha) * gradient * gradient);
        change = slots[1][i] =
            (rule.momentum * slots[1][i]) + (gradient / (std::sqrt(slots[0][i]) + rule.eps));
      } else {
        slots[0][i] = (rule.beta1 * slots[0][i]) + ((1 - rule.beta1) * gradient);
        slots[1][i] = (rule.beta2 * slots[1][i]) + ((1 - rule.beta2) * gradient * gradient);
        change = slots[0][i] / first_correction /
                 (std::sqrt(slots[1][i] / second_correction) + rule.eps);
        if (rule.kind == Kind::adamw) change += decay;
      }
      weight -= group.learning_rate * change;
      if (rule.ema_decay > 0) slots.back()[i] += (1 - rule.ema_decay) * (weight - slots.back()[i]);
    }
  }

  sdk::Program program_;
  sdk::Optimizer optimizer_;
  std::vector<bool> is_shared_;  // by value
  std::vector<Tensor> values_;
  std::vector<Tensor> variables_;
  std::vector<std::vector<std::vector<float>>> slots_;  // by variable, and then by slot
  std::vector<int64_t> step_counts_;
  bool are_losses_finite_ = true;
  sdk::ResultQueue results_;
};

}  // namespace

std::unique_ptr<sdk::Executable> make_executable(const sdk::Program& program) {
  return std::make_unique<Executable>(program);
}

}  // namespace loops
