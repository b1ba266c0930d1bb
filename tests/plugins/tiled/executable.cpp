#include "executable.hpp"

#include <cmath>
#include <cstring>
#include <ranges>

#include "kernels.hpp"

namespace tiled {
namespace {

namespace sdk = trainhost::sdk;

Tensor zeros(const sdk::Shape& shape, int64_t copies) {
  const std::vector<float> elements(copies * sdk::element_count(shape));
  return {shape, elements, elements};
}

class Chain final : public sdk::Executable {
 public:
  Chain(sdk::Program program, int64_t max_samples, std::string backend, Fault fault)
      : program_(std::move(program)),
        optimizer_(sdk::read_optimizer(program_.optimizer)),
        max_samples_(max_samples),
        backend_(std::move(backend)),
        fault_(std::move(fault)),
        step_counts_(program_.group_count) {
    for (const sdk::Value& value : program_.values)
      values_.push_back(zeros(value.shape, max_samples));
    for (const sdk::Variable& variable : program_.variables) {
      variables_.push_back(zeros(variable.shape, 1));
      momenta_.push_back(variables_.back().data);
    }
  }

  std::string backend() const override { return backend_; }

  void forward_backward(const sdk::Batch& batch, const sdk::Step& step) override {
    results_.push(add_gradients(batch, step, batch.samples));
  }
  void apply_update(const sdk::Step& step) override { results_.push(update(step, {})); }
  void train_step(const sdk::Batch& batch, const sdk::Step& step) override {
    // Like a captured graph, the step keeps the size that it was first run with.
    if (fault_.name != "fixed_step" || step_rows_ == 0) step_rows_ = batch.samples;
    results_.push(update(step, add_gradients(batch, step, step_rows_)));
  }
  std::optional<ThResult> next_result(bool /*wait*/) override { return results_.pop(); }

  void infer(const sdk::Batch& batch, std::span<void* const> outputs) override {
    upload(batch);
    for (const sdk::Node& node : program_.nodes)
      kernel_of(node).forward(call_of(node, batch.samples, {}));
    std::memcpy(outputs[0], output().data.data(),
                batch.samples * sdk::element_count(output().shape) * sizeof(float));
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
  Tensor& output() { return values_[program_.outputs[0]]; }

  std::span<std::byte> bytes_of(const sdk::State& state) {
    using Kind = sdk::State::Kind;
    if (state.kind == Kind::step_counts) return std::as_writable_bytes(std::span(step_counts_));
    Tensor& variable = variables_[state.variable];
    if (state.kind == Kind::slot)
      return std::as_writable_bytes(std::span(momenta_[state.variable]));
    return std::as_writable_bytes(
        std::span(state.kind == Kind::gradient ? variable.gradient : variable.data));
  }

  // Inference has no groups.
  Call call_of(const sdk::Node& node, int64_t samples, std::span<const ThGroup> groups) {
    std::vector<Tensor*> variables;
    variables.reserve(node.variables.size());
    for (const int32_t index : node.variables) variables.push_back(&variables_[index]);
    const bool updates_statistics =
        !groups.empty() && !variables.empty() &&
        groups[program_.variables[node.variables[0]].group].frozen_statistics == 0;
    return {node,
            values_[node.inputs[0]],
            values_[node.outputs[0]],
            variables,
            samples,
            max_samples_,
            updates_statistics,
            fault_};
  }

  void upload(const sdk::Batch& batch) {
    Tensor& input = values_[program_.inputs[0]];
    std::memcpy(input.data.data(), batch.inputs[0],
                batch.samples * sdk::element_count(input.shape) * sizeof(float));
    if (batch.targets.empty()) return;
    Tensor& target = values_[program_.targets[0]];
    if (classifies()) {
      std::memcpy(labels_.data(), batch.targets[0], batch.samples * sizeof(int64_t));
    } else {
      std::memcpy(target.data.data(), batch.targets[0],
                  batch.samples * sdk::element_count(target.shape) * sizeof(float));
    }
  }

  bool classifies() const { return program_.loss.op == "cross_entropy"; }

  // Computes the first `rows` of what has been uploaded.
  ThResult add_gradients(const sdk::Batch& batch, const sdk::Step& step, int64_t rows) {
    upload(batch);
    if (step.settings.accumulate == 0) {
      are_losses_finite_ = true;
      for (Tensor& variable : variables_) std::ranges::fill(variable.gradient, 0.0F);
    }
    for (const sdk::Node& node : program_.nodes)
      kernel_of(node).forward(call_of(node, rows, step.groups));
    for (Tensor& value : values_)
      std::fill_n(value.gradient.begin(), rows * sdk::element_count(value.shape), 0.0F);
    const double factor = step.settings.loss_factor;
    const double loss = classifies()
                            ? cross_entropy(output(), labels_.data(), rows, factor, fault_)
                            : mse(output(), values_[program_.targets[0]].data.data(), rows, factor);
    for (const sdk::Node& node : std::views::reverse(program_.nodes))
      kernel_of(node).backward(call_of(node, rows, step.groups));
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
      for (const double element : variables_[index].gradient) squares += element * element;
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
    const ThGroup& group = step.groups[program_.variables[index].group];
    const double scale = sdk::clip_factor(step.settings, norm);
    const double limit = step.settings.clip_value > 0 ? step.settings.clip_value : HUGE_VAL;
    Tensor& variable = variables_[index];
    const int64_t count = fault_.whole_tiles("update_tail", std::ssize(variable.data));
    for (int64_t i = 0; i < count; ++i) {
      const double gradient = std::clamp(scale * variable.gradient[i], -limit, limit) +
                              (group.weight_decay * variable.data[i]);
      float& momentum = momenta_[index][i];
      momentum = (optimizer_.momentum * momentum) + gradient;
      variable.data[i] -=
          group.learning_rate *
          (optimizer_.nesterov ? gradient + (optimizer_.momentum * momentum) : momentum);
    }
  }

  sdk::Program program_;
  sdk::Optimizer optimizer_;
  int64_t max_samples_;
  std::string backend_;
  Fault fault_;
  std::vector<int64_t> step_counts_;
  std::vector<int64_t> labels_ = std::vector<int64_t>(max_samples_);
  std::vector<Tensor> values_;
  std::vector<Tensor> variables_;
  std::vector<std::vector<float>> momenta_;
  bool are_losses_finite_ = true;
  int64_t step_rows_ = 0;
  sdk::ResultQueue results_;
};

}  // namespace

void require_supported(const sdk::Program& program) {
  for (const sdk::Node& node : program.nodes) kernel_of(node);
  if (program.loss.op != "cross_entropy" && program.loss.op != "mse")
    program.loss.decline("this op is not supported");
  program.loss.accept_only({});
  if (program.optimizer.op != "sgd") program.optimizer.decline("this op is not supported");
  program.optimizer.accept_only({"momentum", "nesterov"});
}

std::unique_ptr<sdk::Executable> make_executable(const sdk::Program& program, int64_t max_samples,
                                                 const std::string& backend, const Fault& fault) {
  return std::make_unique<Chain>(program, max_samples, backend, fault);
}

}  // namespace tiled
