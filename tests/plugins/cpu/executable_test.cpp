// What the ABI asks of an executable, on each backend.
#include <trainhost/sdk/error.hpp>

#include <cmath>
#include <limits>

#include "plugins/cpu/random_trace.hpp"
#include "plugins/cpu/reference.hpp"
#include "plugins/cuda/fused_trial.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

constexpr const char* kWithoutNorm =
    "[{op: conv1d, out_channels: 5, kernel_size: 3}, relu, dropout, {op: max_pool1d, kernel_size: "
    "2},"
    " flatten, linear]";

class Backend : public ::testing::TestWithParam<std::string> {
 protected:
  void use(const std::string& layers, const std::string& optimizer = "adam") {
    model = model_of(layers, {3, 40}, 4, {"training.optimizer=" + optimizer});
    weights = draw_weights(model, random);
    samples = draw_samples(model.program, 37, 0, random);
  }
  Runner start() const {
    const auto in_libtorch = GetParam() == "eager" ? Runner::eager : Runner::aot_eager;
    const auto other = GetParam() == "fused" ? emulated_runner : in_libtorch;
    Runner runner = GetParam() == "native" ? Runner::native(model.program, weights, 37, 3)
                                           : other(model.program, weights, 37);
    EXPECT_EQ(runner.backend(), GetParam());
    return runner;
  }

  std::mt19937 random{1};
  Model model;
  Weights weights;
  Samples samples;
};

INSTANTIATE_TEST_SUITE_P(Each, Backend, ::testing::Values("eager", "aot_eager", "native", "fused"),
                         [](const auto& backend) { return backend.param; });

void expect_close(const Tensors& a, const Tensors& b) {
  for (const auto& [name, values] : a) {
    EXPECT_LE(largest_difference(values, b.at(name)), 1e-5 * largest(values)) << name;
  }
}

Tensors without_gradients(Tensors tensors) {
  std::erase_if(tensors, [](const auto& entry) { return entry.first.starts_with("gradient/"); });
  return tensors;
}

TEST_P(Backend, TheSameStepsGiveTheSameBitsFusedOrNot) {
  use(zoo_layers("CLS_4k_NPU"));
  Runner fused = start();
  Runner apart = start();
  for (int update = 0; update < 20; ++update) {
    const ThResult result = fused.train_step(samples);
    EXPECT_EQ(result.loss_sum, apart.forward_backward(samples).loss_sum);
    EXPECT_EQ(result.gradient_norm, apart.apply_update().gradient_norm);
  }
  EXPECT_EQ(fused.state(), apart.state());
}

TEST_P(Backend, AccumulatedBatchesEqualTheLargeOneWithItsDropoutMasks) {
  use(kWithoutNorm);
  Runner whole = start();
  whole.forward_backward(samples);
  Runner parts = start();
  parts.forward_backward(samples);  // which the next one must replace
  parts.step.loss_factor = 1.0 / 37;
  parts.forward_backward(samples.slice(0, 19));
  parts.step.accumulate = 1;
  parts.forward_backward(samples.slice(19, 17), 19);
  parts.forward_backward(samples.slice(36, 1), 36);
  expect_close(whole.state(), parts.state());
}

TEST_P(Backend, DropoutChangesWithTheUpdateAndIsOffInInference) {
  use(kWithoutNorm);
  Runner runner = start();
  const std::vector<float> logits = runner.infer(samples);
  const double loss = runner.forward_backward(samples).loss_sum;
  EXPECT_EQ(runner.forward_backward(samples).loss_sum, loss);
  runner.step.update = 1;
  EXPECT_NE(runner.forward_backward(samples).loss_sum, loss);
  EXPECT_EQ(runner.infer(samples), logits);
}

TEST_P(Backend, StateCarriesARunToANewExecutable) {
  use(zoo_layers("CLS_1k_NPU"));
  Runner first = start();
  for (int update = 0; update < 3; ++update) first.train_step(samples);
  const Tensors saved = first.state();
  first.infer(samples);
  EXPECT_EQ(first.state(), saved);
  Runner second = start();
  for (const auto& [name, values] : saved) second.write(name, values);
  first.train_step(samples);
  second.train_step(samples);
  EXPECT_EQ(first.state(), second.state());
}

TEST_P(Backend, ANonFiniteLossOrGradientNeverReachesTheWeights) {
  use("[{op: conv1d, out_channels: 5, kernel_size: 3}, relu, {op: max_pool1d, kernel_size: 2},"
      " flatten, linear]");
  Runner runner = start();
  runner.train_step(samples);
  const Tensors before = without_gradients(runner.state());
  for (const float poison : {std::nanf(""), std::numeric_limits<float>::infinity()}) {
    Samples bad = samples;
    bad.inputs[1234] = poison;
    runner.step.accumulate = 0;
    EXPECT_EQ(runner.train_step(bad).outcome, TH_OUTCOME_NONFINITE_LOSS);
    runner.step.accumulate = 1;
    EXPECT_EQ(runner.train_step(samples).outcome, TH_OUTCOME_NONFINITE_LOSS);
  }
  runner.step.accumulate = 0;
  EXPECT_EQ(runner.forward_backward(samples).outcome, TH_OUTCOME_DONE);
  runner.write("gradient/4.bias", {0, std::nanf(""), 0, 0});
  EXPECT_EQ(runner.apply_update().outcome, TH_OUTCOME_NONFINITE_GRADIENT);
  EXPECT_EQ(without_gradients(runner.state()), before);
  EXPECT_EQ(runner.train_step(samples).outcome, TH_OUTCOME_DONE);
}

TEST_P(Backend, AFrozenGroupStaysAsItIs) {
  use("[batch_norm, flatten, linear]");
  model.program.group_count = 2;
  for (size_t i = 4; i < 6; ++i) model.program.variables[i].group = 1;
  Runner runner = start();
  runner.groups[0] = {sizeof(ThGroup), 1, 0.1, 0.1, 1};
  runner.train_step(samples);
  const Tensors state = runner.state();
  for (size_t i = 0; i < weights.size(); ++i) {
    EXPECT_EQ(state.at(model.program.variables[i].name) == weights[i], i < 4) << i;
  }
  EXPECT_THAT(state.at("optimizer/step"), ::testing::ElementsAre(0, 1));
}

TEST_P(Backend, StatisticsMayFreezeDuringARun) {
  use("[batch_norm, flatten, linear]");
  std::array runners{Runner::eager(model.program, weights, 37), start()};
  for (Runner& runner : runners) {
    for (int update = 0; update < 4; ++update) {
      runner.groups[0].frozen_statistics = update / 2;
      runner.train_step(samples);
    }
  }
  EXPECT_EQ(runners[1].backend(), GetParam());
  const Tensors expected = runners[0].state();
  const Tensors found = runners[1].state();
  for (const char* name : {"0.running_mean", "2.weight", "optimizer/step"})
    EXPECT_LE(largest_difference(found.at(name), expected.at(name)), 1e-4) << name;
}

TEST_P(Backend, DeclinesWhatItDoesNotKnowByName) {
  const auto declined = [&](const std::string& words) {
    EXPECT_THAT([&] { start(); },
                ::testing::ThrowsMessage<sdk::Error>(::testing::HasSubstr(words)));
  };
  use(kWithoutNorm);
  model.program.optimizer.op = "lion";
  declined("optimizer (lion)");
  use(kWithoutNorm);
  model.program.nodes[3].attributes["ceil_mode"] = std::vector<int64_t>{1};
  declined("layer 3 (max_pool1d): the attribute ceil_mode");
  model.program.nodes[1].op = "mystery";
  declined("layer 1 (mystery)");
}

TEST_P(Backend, ALabelOutOfRangeIsAnError) {
  use(kWithoutNorm);
  samples.labels[5] = 4;
  EXPECT_THROW(start().train_step(samples), sdk::Error);
}

// Computed weights and wide convolutions each keep their gradients in a way of their own.
std::vector<Network> networks_with_unusual_gradients(std::mt19937& random) {
  const Model wide = model_of(
      "[{op: conv1d, out_channels: 97, kernel_size: 1}, {op: conv1d, out_channels: 70, "
      "kernel_size: 3},"
      " global_avg_pool, linear]",
      {2, 5}, 3);
  std::vector<Network> networks{{wide.program, draw_weights(wide, random)}};
  while (networks.size() < 40) networks.push_back(draw_traced_network(random, 8));
  return networks;
}

TEST(NativeGradients, AddUpOverBatchesAndIgnoreWhatElseIsFrozen) {
  std::mt19937 random(3);
  for (Network& network : networks_with_unusual_gradients(random)) {
    sdk::Program& program = network.program;
    SCOPED_TRACE(list_nodes(program));
    program.group_count = 2;
    const size_t frozen = random() % program.variables.size();
    for (size_t i = 0; i < frozen; ++i) program.variables[i].group = 1;
    const Samples samples = draw_samples(program, 11, 0, random);
    Runner runner = Runner::native(program, network.weights, 11, 3);
    runner.forward_backward(samples);
    const Tensors once = runner.state();
    runner.groups[1].frozen = 1;
    runner.forward_backward(samples);
    runner.step.accumulate = 1;
    runner.forward_backward(samples);
    const Tensors twice = runner.state();
    for (const sdk::Variable& variable : program.variables) {
      if (!variable.is_parameter || variable.group == 1) continue;
      std::vector<float> expected = once.at("gradient/" + variable.name);
      for (float& gradient : expected) gradient *= 2;
      EXPECT_LE(largest_difference(twice.at("gradient/" + variable.name), expected),
                1e-6 + (1e-5 * largest(expected)))
          << variable.name;
    }
  }
}

TEST(NativePools, GiveTheGradientToTheFirstOfEquals) {
  std::mt19937 random(4);
  const Model model = model_of(
      "[{op: conv1d, out_channels: 3, kernel_size: 1}, batch_norm, {op: max_pool1d, kernel_size: "
      "3, "
      "stride: 2, padding: 1}, flatten, linear]",
      {2, 31}, 3);
  Weights weights = draw_weights(model, random);
  weights[0] = {1, 0, 0, 1, 1, 1};  // different inputs then have equal outputs
  weights[1] = {0, 0, 0};
  weights[2] = {1, -1, 0};
  Samples samples = draw_samples(model.program, 9, 0, random);
  for (float& input : samples.inputs) input = std::round(input);
  std::array runners{Runner::eager(model.program, weights, 9),
                     Runner::native(model.program, weights, 9, 2)};
  for (Runner& runner : runners) runner.forward_backward(samples);
  for (const char* name : {"gradient/0.weight", "gradient/1.weight"})
    EXPECT_LE(largest_difference(runners[0].state().at(name), runners[1].state().at(name)), 1e-5)
        << name;
}

// Each thread has whole blocks, and so goes through several stages without waiting.
TEST(NativeThreads, FewerThatRunGiveTheSameBits) {
  std::mt19937 random(5);
  for (const auto& [name, shape] : {std::pair<const char*, sdk::Shape>{"mlp", {9}},
                                    {"Lenet5", {1, 28, 28}},
                                    {"CLS_1k_NPU", {1, 300}},
                                    {"transformer", {3, 32}},
                                    {"FCST_LSTM10", {3, 9}}}) {
    const Model model = model_of(zoo_layers(name), shape, 4, {"training.optimizer=adam"});
    const Weights weights = draw_weights(model, random);
    const Samples samples = draw_samples(model.program, 64, 0, random);
    std::vector<Tensors> states;
    for (const int running : {1, 2, 4}) {
      Runner runner(model.program, weights,
                    cpu::compile_native(model.program, 64, {4, 1, running}, sdk::Host(nullptr)));
      for (int update = 0; update < 5; ++update) runner.train_step(samples);
      states.push_back(runner.state());
    }
    EXPECT_TRUE(states[0] == states[1] && states[0] == states[2]) << name;
  }
}

TEST(NativeThreads, AGradientThatOverflowsInASmallFlatModelChangesNothing) {
  std::mt19937 random(6);
  const Model model = model_of("[linear]", {3}, 4, {"training.optimizer=adam"});
  Runner runner = Runner::native(model.program, draw_weights(model, random), 64, 2);
  const Samples samples = draw_samples(model.program, 64, 0, random);
  ASSERT_EQ(runner.train_step(samples).outcome, TH_OUTCOME_DONE);
  const Tensors before = without_gradients(runner.state());
  runner.step.loss_factor = 1e38;
  EXPECT_EQ(runner.train_step(samples).outcome, TH_OUTCOME_NONFINITE_GRADIENT);
  EXPECT_EQ(without_gradients(runner.state()), before);
}

TEST(Optimizers, NativeAndFusedMatchEagerOnTheSameGradients) {
  std::mt19937 random(2);
  std::normal_distribution<float> normal;
  for (const std::string optimizer : {"sgd", "sgd_nesterov", "adam", "adamw", "rmsprop"}) {
    SCOPED_TRACE(optimizer);
    Model model = model_of(zoo_layers("mlp"), {9}, 3,
                           {"training.optimizer=" + optimizer, "training.ema_decay=0.9"});
    model.program.group_count = 2;
    model.program.variables[2].group = model.program.variables[5].group = 1;
    const Weights weights = initial_weights(model);
    std::array runners{Runner::eager(model.program, weights, 64),
                       Runner::native(model.program, weights, 64, 3),
                       emulated_runner(model.program, weights, 64)};
    for (int update = 0; update < 12; ++update) {
      Weights gradients = weights;
      for (std::vector<float>& gradient : gradients) {
        for (float& element : gradient) element = normal(random);
      }
      std::vector<double> norms;
      for (Runner& runner : runners) {
        runner.groups = {{0, 0, 0.01 / (1 + update), 0.1, 0}, {0, update < 3 ? 1 : 0, 0.02, 0, 0}};
        runner.step.clip_norm = update % 2 == 0 ? 20 : 0;
        runner.step.clip_value = update % 3 == 0 ? 0.4 : 0;
        for (size_t i = 0; i < gradients.size(); ++i) {
          runner.write("gradient/" + model.program.variables[i].name, gradients[i]);
        }
        norms.push_back(runner.apply_update().gradient_norm);
      }
      for (const double norm : norms) EXPECT_NEAR(norms[0], norm, 1e-5 * norms[0]);
    }
    for (Runner& runner : runners)
      expect_close(without_gradients(runners[0].state()), runner.state());
  }
}

}  // namespace
}  // namespace trainhost::testing
