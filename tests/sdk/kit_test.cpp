// The torch kit's loss scaler, warm-up and transfers, on the CPU.
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>
#include <trainhost/torch/backends.hpp>

#include <array>
#include <barrier>
#include <cmath>
#include <thread>

#include "plugins/cpu/reference.hpp"
#include "recording.hpp"
#include "support/fixtures.hpp"
#include "transfer.hpp"

namespace trainhost::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Kit : public ::testing::Test {
 protected:
  Runner start(const std::string& precision, const kit::StepCompiler& compiler = {},
               const kit::Target& target = {}) {
    const ThHost host{sizeof host, &log,
                      [](void* text, int32_t /*level*/, const char* message) {
                        *static_cast<std::string*>(text) += message;
                      },
                      nullptr};
    const sdk::CompileOptions options{0, 16, "", "", {precision, precision == "fp16", ""}};
    return {model.program, weights,
            kit::compile(model.program, options, target, compiler, sdk::Host(&host))};
  }

  static float scale_of(Runner& runner) { return runner.state().at("plugin/loss_scale/scale")[0]; }

  std::mt19937 random{1};
  Model model =
      model_of("[{op: linear, out_features: 32}, batch_norm, relu, dropout, linear]", {16}, 3);
  Weights weights = draw_weights(model, random);
  Samples samples = draw_samples(model.program, 16, 0, random);
  std::string log;
};

TEST_F(Kit, AnOverflowSkipsTheStepAndHalvesTheScale) {
  Runner runner = start("fp16");
  EXPECT_EQ(scale_of(runner), 65536);
  runner.write("plugin/loss_scale/scale", {0x1p30});
  EXPECT_EQ(runner.train_step(samples).outcome, TH_OUTCOME_SKIPPED);
  EXPECT_EQ(scale_of(runner), 0x1p29);
  EXPECT_EQ(runner.state().at("0.weight"), weights[0]);
  EXPECT_EQ(largest(runner.state().at("optimizer/exp_avg/0.weight")), 0);
  EXPECT_THAT(runner.state().at("optimizer/step"), ElementsAre(0));
}

TEST_F(Kit, TheScaleDoublesAfter2000GoodUpdatesAndNotMicroBatches) {
  Runner runner = start("fp16");
  runner.write("plugin/loss_scale/scale", {8});
  runner.write("plugin/loss_scale/growth_count", {1998});
  runner.forward_backward(samples);
  runner.step.accumulate = 1;
  runner.train_step(samples);
  EXPECT_EQ(scale_of(runner), 8);
  runner.train_step(samples);
  EXPECT_EQ(scale_of(runner), 16);
  EXPECT_THAT(runner.state().at("plugin/loss_scale/growth_count"), ElementsAre(0));
}

TEST_F(Kit, TheScaleStopsAtOneAndOverflowsThereEndTheRun) {
  Runner runner = start("fp16");
  runner.write("plugin/loss_scale/scale", {2});
  std::vector<int32_t> outcomes;
  for (int update = 0; update < 9; ++update) {
    runner.write("gradient/4.bias", {0, INFINITY, 0});
    outcomes.push_back(runner.apply_update().outcome);
  }
  EXPECT_EQ(scale_of(runner), 1);
  EXPECT_EQ(std::ranges::count(outcomes, TH_OUTCOME_SKIPPED), 8);
  EXPECT_EQ(outcomes.back(), TH_OUTCOME_NONFINITE_GRADIENT);
}

TEST_F(Kit, TheNormAndTheClippingDoNotDependOnTheScale) {
  std::vector<double> norms;
  std::vector<Tensors> states;
  for (const float scale : {64.0F, 1024.0F}) {
    Runner runner = start("fp16");
    runner.write("plugin/loss_scale/scale", {scale});
    runner.step.clip_norm = 0.01;
    norms.push_back(runner.train_step(samples).gradient_norm);
    states.push_back(runner.state());
  }
  EXPECT_NEAR(norms[0], norms[1], 1e-3 * norms[0]);
  const std::string moment = "optimizer/exp_avg/4.weight";
  EXPECT_LE(largest_difference(states[0].at(moment), states[1].at(moment)),
            1e-3 * largest(states[0].at(moment)));
}

// What NCCL is given, with two threads for the ranks.
TEST_F(Kit, AReductionAddsGradientsAndWeighsBuffers) {
  std::array<at::Tensor, 2> offered;
  std::barrier meeting(2);
  const auto start_rank = [&](size_t rank) {
    return start("fp32", {}, {.sum_over_ranks = [&, rank](const at::Tensor& values) {
                   offered[rank] = values.clone();
                   meeting.arrive_and_wait();
                   values.copy_(offered[0].add(offered[1]));
                   meeting.arrive_and_wait();
                 }});
  };
  Runner first = start_rank(0);
  Runner second = start_rank(1);
  // With none, the second still holds the gradients of the round before.
  for (const int64_t own : {5, 0}) {
    first.forward_backward(samples.slice(0, 16 - own));
    if (own > 0) second.forward_backward(samples.slice(16 - own, own));
    const Tensors ours = first.state();
    const Tensors theirs = second.state();
    {
      const std::jthread other([&] { second.reduce(own, 16); });
      first.reduce(16 - own, 16);
    }
    EXPECT_EQ(first.state(), second.state());
    const auto expect = [&](const std::string& name, float our_part, float their_part) {
      std::vector<float> expected = ours.at(name);
      for (size_t i = 0; i < expected.size(); ++i)
        expected[i] = (our_part * expected[i]) + (their_part * theirs.at(name)[i]);
      EXPECT_LE(largest_difference(first.state().at(name), expected), 1e-6 * largest(expected))
          << name;
    };
    expect("gradient/0.weight", 1, own > 0 ? 1 : 0);
    expect("1.running_var", static_cast<float>(16 - own) / 16, static_cast<float>(own) / 16);
  }
}

TEST_F(Kit, InferenceIsFp32AndCostsTheNextStepNoGradient) {
  for (const char* precision : {"bf16", "fp16", "fp8"}) {
    Runner runner = start(precision);
    EXPECT_EQ(runner.infer(samples), start("fp32").infer(samples));
    runner.forward_backward(samples);
    for (const char* name : {"0.weight", "1.weight", "1.bias", "4.weight", "4.bias"}) {
      EXPECT_GT(largest(runner.state().at(std::string("gradient/") + name)), 0)
          << precision << name;
    }
  }
}

TEST_F(Kit, TheWarmUpLeavesNoTraceAndAReplayIsExact) {
  for (const char* precision : {"fp32", "bf16", "fp16", "fp8"}) {
    Runner eager = start(precision);
    Runner replayed = start(precision, kit::aot_eager());
    ASSERT_EQ(replayed.backend(), "aot_eager") << log;
    EXPECT_EQ(replayed.state(), eager.state());
    for (int update = 0; update < 6; ++update) {
      for (Runner* runner : {&eager, &replayed}) {
        runner->step.update = update;
        runner->groups[0].learning_rate = 0.01 * (update + 1);
        // A batch of one would be broadcast into the usual one without an error.
        runner->groups[0].frozen_statistics = update == 3 ? 1 : 0;
        runner->train_step(update == 3 ? samples.slice(0, 1) : samples);
      }
    }
    EXPECT_EQ(replayed.state().at("0.weight"), eager.state().at("0.weight")) << precision;
  }
}

TEST_F(Kit, ACompiledStepThatIsWrongOrFailsGivesWayToEager) {
  // Each tensor in turn is stuck at the value that it was compiled with, as a bad capture's is.
  for (const size_t stuck : {1, 2, 5}) {  // the rate, the dropout keys and the inputs
    const kit::StepCompiler stale{
        "stale", [=](const kit::StepFunction& step, const std::vector<at::Tensor>& tensors) {
          return [step, live = tensors[stuck], old = tensors[stuck].clone()] {
            live.copy_(old);
            step();
          };
        }};
    log.clear();
    EXPECT_EQ(start("fp32", stale).backend(), "eager") << stuck;
    EXPECT_THAT(log, HasSubstr("the stale backend cannot be used: its "));
  }
  const kit::StepCompiler failing{"failing",
                                  [](const auto& step, const auto&) -> kit::StepFunction {
                                    step();
                                    throw std::runtime_error("no luck");
                                  }};
  EXPECT_EQ(start("fp32", failing).state(), start("fp32").state());
  EXPECT_THAT(log, HasSubstr("no luck; training in eager"));
}

TEST_F(Kit, RoundingThatADeepModelMagnifiesIsNoFaultButAStaleBatchIs) {
  model = model_of(zoo_layers("MobileNetV2_58k_NPU"), {3, 32, 32}, 4);
  weights = draw_weights(model, random);
  const auto changing_inputs = [](const std::function<void(const at::Tensor&)>& change) {
    return kit::StepCompiler{
        "other", [=](const kit::StepFunction& step, const std::vector<at::Tensor>& tensors) {
          return [=, inputs = tensors[5]] {
            change(inputs);
            step();
          };
        }};
  };
  for (const auto& [precision, unit] : {std::pair{"fp32", 0x1p-22}, {"bf16", 0x1p-9}}) {
    const auto rounds = [unit](const at::Tensor& inputs) { inputs.mul_(1 + unit); };
    EXPECT_EQ(start(precision, changing_inputs(rounds)).backend(), "other") << log;
  }
  const auto sticks = [first = at::Tensor()](const at::Tensor& inputs) mutable {
    if (!first.defined()) first = inputs.clone();
    inputs.copy_(first);
  };
  EXPECT_EQ(start("fp32", changing_inputs(sticks)).backend(), "eager");
}

TEST(Recording, RefusesWhatAReplayWouldGetWrong) {
  const at::Tensor known = at::zeros({2});
  const at::Tensor unknown = at::zeros({2});
  EXPECT_EQ(kit::record([&] { known.add_(1); }, {known}).ops.size(), 1);
  EXPECT_ANY_THROW(kit::record([&] { known.add_(unknown); }, {known}));
  EXPECT_ANY_THROW(kit::record([&] { known.add_(known[0].item()); }, {known}));
}

TEST(Transfers, AStagedUploadKeepsItsOwnCopyAndItsRows) {
  const at::Tensor destination = at::zeros({4, 2});
  kit::Uploader uploader({.copy_stream = c10::Stream(c10::Stream::DEFAULT, c10::kCPU)},
                         {destination});
  for (int upload = 1; upload <= 7; ++upload) {
    const at::Tensor source = at::full({upload == 7 ? 1 : 4, 2}, static_cast<float>(upload));
    uploader.upload({source});
    source.zero_();
  }
  EXPECT_EQ(destination.sum().item<float>(), (2 * 7) + (6 * 6));
}

TEST(Transfers, EachQueuedResultIsItsOwnCopy) {
  kit::Results results({});
  const at::Tensor report = at::zeros({3});
  for (int update = 0; update < TH_MAX_QUEUED_RESULTS; ++update) {
    report[0].fill_(update);
    results.push({0, 0, update, 1, 0, 0}, true, report);
  }
  EXPECT_ANY_THROW(results.push({}, true, report));
  for (int update = 0; update < TH_MAX_QUEUED_RESULTS; ++update) {
    EXPECT_EQ(results.pop(false).value_or(ThResult{}).loss_sum, update);
  }
  EXPECT_FALSE(results.pop(true));
}

}  // namespace
}  // namespace trainhost::testing
