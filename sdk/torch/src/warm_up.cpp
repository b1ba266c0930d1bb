#include "warm_up.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <trainhost/sdk/error.hpp>

#include <cmath>
#include <map>

#include "ops.hpp"

namespace trainhost::kit {
namespace {

using Kind = sdk::State::Kind;

void fill_uniform(const at::Tensor& tensor, double low, double high, at::Generator& random) {
  tensor.copy_(at::empty(tensor.sizes(), at::kFloat).uniform_(low, high, random));
}

void set_step(const Training& training, int64_t update) {
  at::Generator random = at::detail::createCPUGenerator(100 + update);
  for (const at::Tensor& tensor : training.batch()) {
    // Labels become 0 or 1.
    fill_uniform(tensor, tensor.is_floating_point() ? -1.99 : 0, 1.99, random);
  }
  const double rate = update == 0 ? 1e-3 : 3e-3;
  const std::vector<ThGroup> groups(training.program().group_count, {0, 0, rate, 0.01, 0});
  sdk::Step step{{}, groups};
  step.settings.loss_factor = 1 / static_cast<double>(training.batch()[0].size(0));
  training.controls().copy_(at::tensor(Training::control_values(step, true)));
  training.counters().copy_(at::tensor(dropout_counters(training.program(), update, update)));
}

// Some of each tensor, so that a large model's trial costs little memory.
at::Tensor sample_state(const Training& training, Kind kind, bool parameters) {
  constexpr int64_t kMostOfEach = 1 << 16;
  std::vector<at::Tensor> parts{at::empty({0}, at::kFloat)};
  for (const sdk::State& state : training.state()) {
    if (state.kind != kind ||
        training.program().variables[state.variable].is_parameter != parameters) {
      continue;
    }
    const at::Tensor flat = training.tensor_of(state).view({-1});
    parts.push_back(flat.slice(0, 0, flat.numel(), 1 + (flat.numel() / kMostOfEach)).cpu());
  }
  return at::cat(parts);
}

}  // namespace

void fill_for_trial(const Training& training) {
  training.reset();
  at::Generator random = at::detail::createCPUGenerator(1);
  for (const sdk::State& state : training.state()) {
    const at::Tensor tensor = training.tensor_of(state);
    if (state.kind == Kind::variable && tensor.dim() > 1) {
      const double bound =
          std::sqrt(static_cast<double>(tensor.size(0)) / static_cast<double>(tensor.numel()));
      fill_uniform(tensor, -bound, bound, random);
    } else if (state.kind == Kind::variable) {
      const bool is_bias = state.name.ends_with("bias");
      fill_uniform(tensor, is_bias ? -0.1 : 0.5, is_bias ? 0.1 : 1.5, random);
    } else if (state.kind == Kind::slot) {
      tensor.fill_(1e-3);  // else Adam's first step is the sign of each rounding error
    } else if (state.name == "plugin/loss_scale/scale") {
      tensor.fill_(256);
    }
  }
  set_step(training, 0);
}

std::vector<Observation> run_trial(const Training& training, const StepFunction& step) {
  fill_for_trial(training);
  const at::Tensor parameters = sample_state(training, Kind::variable, true);
  const at::Tensor statistics = sample_state(training, Kind::variable, false);
  std::vector<Observation> observations;
  for (int64_t update = 0; update < 2; ++update) {
    set_step(training, update);
    step();
    const at::Tensor report = training.report().cpu().clone();
    observations.push_back({"loss", report[0]});
    observations.push_back({"gradient", sample_state(training, Kind::gradient, true)});
    observations.push_back({"outcome", report[2]});
  }
  observations.push_back({"update", sample_state(training, Kind::variable, true).sub(parameters)});
  observations.push_back(
      {"running statistics", sample_state(training, Kind::variable, false).sub(statistics)});
  return observations;
}

void compare_trials(const std::vector<Observation>& found, const std::vector<Observation>& expected,
                    const std::string& precision) {
  // Rounding that flips a ReLU moves a gradient by far more than itself. A stale input, a missed
  // update or a wrong kernel moves it by about its whole size.
  static const std::map<std::string, double> tolerances{
      {"fp32", 0.02}, {"tf32", 0.15}, {"fp16", 0.15}, {"bf16", 0.35}, {"fp8", 0.35}};
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto size = expected[i].values.norm().item<double>();
    const auto error = found[i].values.sub(expected[i].values).norm().item<double>();
    if (error <= tolerances.at(precision) * size) continue;
    throw sdk::Error(TH_DEVICE_ERROR, "its " + expected[i].what + " is off by " +
                                          std::to_string(100 * error / size) + "% in a trial");
  }
}

void check_against_cpu(const sdk::Program& program, c10::Device device) {
  constexpr int64_t kSamples = 16;
  const std::vector<ThGroup> groups(program.group_count);
  const auto trial_on = [&](c10::Device where) {
    const Training training(program, {}, where, kSamples);
    return run_trial(training, [&] {
      training.forward_backward(kSamples, groups);
      training.update();
    });
  };
  const std::vector<Observation> found = trial_on(device);
  try {
    compare_trials(found, trial_on(c10::kCPU), "fp32");
  } catch (const sdk::Error& error) {
    throw sdk::Error(TH_DEVICE_ERROR, "this device does not train this model as the CPU does: " +
                                          std::string(error.what()) + "; use --backend cpu");
  }
}

}  // namespace trainhost::kit
