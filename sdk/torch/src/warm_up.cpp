#include "warm_up.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <c10/util/accumulate.h>
#include <trainhost/sdk/error.hpp>

#include <algorithm>
#include <cmath>
#include <map>

#include "ops.hpp"

namespace trainhost::kit {
namespace {

using Kind = sdk::State::Kind;

at::Tensor uniform(at::IntArrayRef shape, double low, double high, at::Generator& random) {
  return at::empty(shape, at::kFloat).uniform_(low, high, random);
}

at::Tensor plausible_values(const sdk::Variable& variable, at::Generator& random) {
  const at::IntArrayRef shape = variable.shape;
  if (shape.size() > 1 && variable.is_parameter) {
    const double bound = 1 / std::sqrt(static_cast<double>(c10::multiply_integers(shape.slice(1))));
    return uniform(shape, -bound, bound, random);
  }
  return variable.name.ends_with("bias") ? uniform(shape, -0.1, 0.1, random)
                                         : uniform(shape, 0.5, 1.5, random);
}

void set_step(const Training& training, int64_t update) {
  at::Generator random = at::detail::createCPUGenerator(100 + update);
  // A model that takes roots or logarithms may be meant for positive inputs alone.
  const bool is_positive = std::ranges::any_of(training.program().nodes, [](const sdk::Node& node) {
    return node.op == "log" || node.op == "sqrt";
  });
  const double least = is_positive ? 0.01 : -1.99;
  for (const at::Tensor& tensor : training.batch()) {
    // Labels become 0 or 1.
    tensor.copy_(uniform(tensor.sizes(), tensor.is_floating_point() ? least : 0, 1.99, random));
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

void set_state(const Training& training, int64_t update, double nudge) {
  training.reset();
  at::Generator random = at::detail::createCPUGenerator(1 + update);
  at::Generator noise = at::detail::createCPUGenerator(200 + update);
  for (const sdk::State& state : training.state()) {
    const at::Tensor tensor = training.tensor_of(state);
    if (state.kind == Kind::variable) {
      at::Tensor values = plausible_values(training.program().variables[state.variable], random);
      if (nudge > 0) values.addcmul_(values.clone(), uniform(tensor.sizes(), -1, 1, noise), nudge);
      tensor.copy_(values);
    } else if (state.kind == Kind::slot) {
      tensor.fill_(1e-3);  // else Adam's first step is the sign of each rounding error
    } else if (state.kind == Kind::step_counts) {
      tensor.fill_(update);
    } else if (state.name == "plugin/loss_scale/scale") {
      tensor.fill_(256);
    }
  }
}

struct Rounding {
  double tolerance;  // as a share of an observation's size
  double nudge;      // as a share of a weight: about what rounding adds to a long sum
};

double distance(const Observation& a, const Observation& b) {
  return a.values.sub(b.values).norm().item<double>();
}

}  // namespace

void fill_for_trial(const Training& training) {
  set_state(training, 0, 0);
  set_step(training, 0);
}

std::vector<Observation> run_trial(const Training& training, const StepFunction& step,
                                   double nudge) {
  std::vector<Observation> observations;
  for (int64_t update = 0; update < 2; ++update) {
    // Each step has weights of its own, since a deep model magnifies what the last step rounded.
    set_state(training, update, nudge);
    set_step(training, update);
    const at::Tensor parameters = sample_state(training, Kind::variable, true);
    const at::Tensor statistics = sample_state(training, Kind::variable, false);
    step();
    const at::Tensor report = training.report().cpu().clone();
    observations.insert(
        observations.end(),
        {{"loss", report[0]},
         {"gradient", sample_state(training, Kind::gradient, true)},
         {"outcome", report[2]},
         {"update", sample_state(training, Kind::variable, true).sub(parameters)},
         {"running statistics", sample_state(training, Kind::variable, false).sub(statistics)}});
  }
  return observations;
}

// Rounding that flips a ReLU moves a gradient by far more than itself. A stale input, a missed
// update or a wrong kernel moves it by about its whole size. A deep model's gradient may move by
// more than the tolerance from rounding alone, which a trial on nudged weights then shows.
void check_trial(const std::vector<Observation>& found, const Training& training,
                 const StepFunction& step) {
  static const std::map<std::string, Rounding> roundings{{"fp32", {0.02, 0x1p-16}},
                                                         {"tf32", {0.15, 0x1p-10}},
                                                         {"fp16", {0.15, 0x1p-10}},
                                                         {"bf16", {0.35, 0x1p-7}},
                                                         {"fp8", {0.35, 0x1p-7}}};
  const Rounding rounding = roundings.at(training.precision());
  const std::vector<Observation> expected = run_trial(training, step);
  std::vector<Observation> nudged;
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto size = expected[i].values.norm().item<double>();
    const double error = distance(found[i], expected[i]);
    const double tolerated = rounding.tolerance * size;
    if (error <= tolerated) continue;
    if (nudged.empty()) nudged = run_trial(training, step, rounding.nudge);
    if (error <= tolerated + distance(nudged[i], expected[i])) continue;
    throw sdk::Error(TH_DEVICE_ERROR, "its " + expected[i].what + " is off by " +
                                          std::to_string(100 * error / size) + "% in a trial");
  }
}

void check_against_cpu(const sdk::Program& program, c10::Device device) {
  constexpr int64_t kSamples = 16;
  check_supported(program);
  const std::vector<ThGroup> groups(program.group_count);
  const auto step_of = [&](const Training& training) {
    return [&] {
      training.forward_backward(kSamples, groups);
      training.update();
    };
  };
  const Training on_device(program, {}, device, kSamples);
  const std::vector<Observation> found = run_trial(on_device, step_of(on_device));
  const Training on_cpu(program, {}, c10::kCPU, kSamples);
  try {
    check_trial(found, on_cpu, step_of(on_cpu));
  } catch (const sdk::Error& error) {
    throw sdk::Error(TH_DEVICE_ERROR, "this device does not train this model as the CPU does: " +
                                          std::string(error.what()) + "; use --backend cpu");
  }
}

}  // namespace trainhost::kit
