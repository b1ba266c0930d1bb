#include <trainhost/sdk/error.hpp>
#include <trainhost/torch/eager.hpp>
#include <trainhost/torch/ops.hpp>

#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>

#include <cmath>

#include "update.hpp"

namespace trainhost::kit {
namespace {

// Borrows host memory. `samples` is 0 for a tensor without a batch dimension.
at::Tensor borrow(const void* data, sdk::Shape shape, DLDataType dtype, int64_t samples = 0) {
  if (samples > 0) shape.insert(shape.begin(), samples);
  return at::from_blob(const_cast<void*>(data), shape,
                       sdk::same_type(dtype, sdk::kInt64) ? at::kLong : at::kFloat);
}

// LibTorch's own message carries a stack trace, and its out-of-memory error has a type of its own.
template <class Body>
auto translated(const Body& body) {
  try {
    return body();
  } catch (const c10::OutOfMemoryError& error) {
    throw sdk::Error(TH_OUT_OF_MEMORY, error.what_without_backtrace());
  } catch (const c10::Error& error) {
    throw sdk::Error(TH_INTERNAL, error.what_without_backtrace());
  }
}

class Eager final : public sdk::Executable {
 public:
  Eager(const sdk::Program& program, c10::Device device)
      : program_(program),
        optimizer_(sdk::read_optimizer(program.optimizer)),
        device_(device),
        slots_(optimizer_.slots.size()),
        groups_(program.group_count),
        step_counts_(at::zeros({program.group_count}, at::kLong)) {
    for (GroupTensors& group : groups_) group.slots.resize(slots_.size());
    for (const sdk::Variable& variable : program.variables) add_variable(variable);
  }

  std::string backend() const override { return "eager"; }

  void forward_backward(const sdk::Batch& batch, const sdk::Step& step) override {
    results_.push(translated([&] { return accumulate(batch, step); }));
  }

  void apply_update(const sdk::Step& step) override {
    results_.push(translated([&] { return update(step, ThResult{}); }));
  }

  void train_step(const sdk::Batch& batch, const sdk::Step& step) override {
    results_.push(translated([&] { return update(step, accumulate(batch, step)); }));
  }

  std::optional<ThResult> next_result(bool /*wait*/) override { return results_.pop(); }

  void infer(const sdk::Batch& batch, std::span<void* const> outputs) override {
    translated([&] {
      const c10::NoGradGuard no_gradients;
      const std::vector<at::Tensor> values = forward(batch, nullptr);
      for (size_t i = 0; i < outputs.size(); ++i) {
        const sdk::Value& value = program_.values[program_.outputs[i]];
        borrow(outputs[i], value.shape, value.dtype, batch.samples)
            .copy_(values[program_.outputs[i]]);
      }
    });
  }

  std::vector<sdk::State> state() const override {
    return sdk::standard_state(program_, optimizer_);
  }

  void read_state(const sdk::State& state, void* destination) override {
    const c10::NoGradGuard no_gradients;
    translated([&] { borrow(destination, state.shape, state.dtype).copy_(tensor_of(state)); });
  }

  void write_state(const sdk::State& state, const void* source) override {
    const c10::NoGradGuard no_gradients;
    translated([&] { tensor_of(state).copy_(borrow(source, state.shape, state.dtype)); });
  }

 private:
  void add_variable(const sdk::Variable& variable) {
    const auto zeros = [&] { return at::zeros(variable.shape, at::device(device_)); };
    const at::Tensor& tensor = variables_.emplace_back(zeros());
    for (std::vector<at::Tensor>& slot : slots_) {
      slot.push_back(variable.is_parameter ? zeros() : at::Tensor());
    }
    if (!variable.is_parameter) return;
    // Autograd adds to a defined gradient in place, so the groups' handles stay valid.
    tensor.set_requires_grad(true).mutable_grad() = zeros();
    GroupTensors& group = groups_[variable.group];
    group.parameters.push_back(tensor);
    group.gradients.push_back(tensor.grad());
    for (size_t slot = 0; slot < slots_.size(); ++slot) {
      group.slots[slot].push_back(slots_[slot].back());
    }
  }

  const at::Tensor& tensor_of(const sdk::State& state) const {
    using Kind = sdk::State::Kind;
    if (state.kind == Kind::step_counts) return step_counts_;
    if (state.kind == Kind::slot) return slots_[state.slot][state.variable];
    const at::Tensor& variable = variables_[state.variable];
    return state.kind == Kind::gradient ? variable.grad() : variable;
  }

  std::vector<at::Tensor> forward(const sdk::Batch& batch, const sdk::Step* step) const {
    std::vector<at::Tensor> values(program_.values.size());
    const auto bind = [&](std::span<void* const> data, const std::vector<int32_t>& indices) {
      for (size_t i = 0; i < data.size(); ++i) {
        const sdk::Value& value = program_.values[indices[i]];
        values[indices[i]] = borrow(data[i], value.shape, value.dtype, batch.samples).to(device_);
      }
    };
    bind(batch.inputs, program_.inputs);
    bind(batch.targets, program_.targets);
    run_forward(program_, variables_, step, batch.first_place, values);
    return values;
  }

  ThResult accumulate(const sdk::Batch& batch, const sdk::Step& step) {
    if (step.settings.accumulate == 0) {
      losses_finite_ = true;
      for (const GroupTensors& group : groups_) {
        for (const at::Tensor& gradient : group.gradients) gradient.zero_();
      }
    }
    const at::Tensor loss = loss_sum(program_, forward(batch, &step));
    if (loss.requires_grad()) loss.mul(step.settings.loss_factor).backward();

    ThResult result{};
    result.update = step.settings.update;
    result.samples = batch.samples;
    result.loss_sum = loss.item<double>();
    losses_finite_ = losses_finite_ && std::isfinite(result.loss_sum);
    result.outcome = sdk::update_outcome(losses_finite_, 0);
    return result;
  }

  ThResult update(const sdk::Step& step, ThResult result) {
    const c10::NoGradGuard no_gradients;
    std::vector<at::Tensor> gradients;
    for (size_t group = 0; group < groups_.size(); ++group) {
      if (step.groups[group].frozen != 0) continue;
      const std::vector<at::Tensor>& more = groups_[group].gradients;
      gradients.insert(gradients.end(), more.begin(), more.end());
    }
    result.update = step.settings.update;
    result.gradient_norm = gradients.empty() ? 0 : gradient_norm(gradients).item<double>();
    result.outcome = sdk::update_outcome(losses_finite_, result.gradient_norm);
    if (result.outcome != TH_OUTCOME_DONE) return result;

    if (!gradients.empty()) clip_gradients(gradients, step.settings, result.gradient_norm);
    auto* counts = step_counts_.data_ptr<int64_t>();
    for (size_t group = 0; group < groups_.size(); ++group) {
      if (step.groups[group].frozen != 0) continue;
      update_group(optimizer_, step.groups[group], ++counts[group], groups_[group]);
    }
    return result;
  }

  sdk::Program program_;
  sdk::Optimizer optimizer_;
  c10::Device device_;
  std::vector<at::Tensor> variables_;
  std::vector<std::vector<at::Tensor>> slots_;  // [slot][variable]
  std::vector<GroupTensors> groups_;
  at::Tensor step_counts_;  // in host memory
  bool losses_finite_ = true;
  sdk::ResultQueue results_;
};

}  // namespace

std::unique_ptr<sdk::Executable> compile_eager(const sdk::Program& program, c10::Device device) {
  check_supported(program);
  return translated([&] { return std::make_unique<Eager>(program, device); });
}

}  // namespace trainhost::kit
