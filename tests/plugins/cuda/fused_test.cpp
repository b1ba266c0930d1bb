// What is particular to the fused backend: its queue, its kept samples and its plans. Its
// arithmetic is in the parity trials.
#include <trainhost/sdk/error.hpp>

#include <numeric>

#include "fused/executable.hpp"
#include "plugins/cpu/reference.hpp"
#include "plugins/cuda/emulator.hpp"
#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

namespace fused = cuda::fused;

constexpr int64_t kBatch = 12;
constexpr const char* kSmallLayers =
    "[{op: conv1d, out_channels: 5, kernel_size: 3}, batch_norm, relu, dropout, flatten, linear]";

// A model on the emulator, whose steps are queued and not waited for.
struct Queued {
  Queued(fused::Launcher& launcher, const std::string& layers, unsigned seed, int blocks)
      : random(seed), model(model_of(layers, {3, 10}, 4)) {
    executable = fused::compile(
        model.program, fused::make_plan(model.program, kBatch, launcher.machine.limits(), blocks),
        kBatch, launcher);
    const Weights weights = draw_weights(model, random);
    for (const sdk::State& state : executable->state()) {
      if (state.kind == sdk::State::Kind::variable)
        executable->write_state(state, weights[state.variable].data());
    }
    samples = draw_samples(model.program, 5 * kBatch, 0, random);
  }

  // Each has its own size, samples and rate.
  void train(int64_t update, bool on_rows = false) {
    const int64_t count = kBatch - (update % 5);
    const int64_t first = 7 * update % (4 * kBatch);
    const std::array groups{ThGroup{0, 0, 0.01 / static_cast<double>(1 + update), 0.1, 0}};
    sdk::Step step{{}, groups};
    step.settings.update = update;
    step.settings.loss_factor = 1 / static_cast<double>(count);
    std::vector<int64_t> rows(count);
    std::iota(rows.begin(), rows.end(), first);
    if (on_rows) return executable->train_on_rows(rows, 0, step, true);
    with_batch(first, count, [&](const sdk::Batch& batch) { executable->train_step(batch, step); });
  }

  // The batch's memory is gone after the call, as the ABI allows.
  template <class Call>
  void with_batch(int64_t first, int64_t count, const Call& call) const {
    Samples own = samples.slice(first, count);
    void* const inputs = own.inputs.data();
    void* const labels = own.labels.data();
    call(sdk::Batch{count, 0, {&inputs, 1}, {&labels, 1}});
  }

  void collect() {
    while (const std::optional<ThResult> result = executable->next_result(true)) {
      EXPECT_EQ(result->update, std::ssize(losses));
      losses.push_back(result->loss_sum);
    }
  }

  // The losses, and then all the state.
  std::pair<std::vector<double>, Tensors> outcome() {
    collect();
    return {losses, Runner(model.program, {}, std::move(executable)).state()};
  }

  std::mt19937 random;
  Model model;
  std::unique_ptr<sdk::Executable> executable;
  Samples samples;
  std::vector<double> losses;
};

class Fused : public ::testing::Test {
 protected:
  // The same steps, each waited for.
  auto one_by_one(const std::string& layers, unsigned seed, int blocks, int64_t updates) {
    Queued alone(launcher, layers, seed, blocks);
    for (int64_t update = 0; update < updates; ++update) {
      alone.train(update);
      alone.collect();
    }
    return alone.outcome();
  }

  Emulator machine{{8, 99 << 10}, 1};
  fused::Launcher launcher{machine};
};

TEST_F(Fused, QueuedStepsShareLaunchesAndGiveTheSameBits) {
  Queued queued(launcher, kSmallLayers, 1, 3);
  for (int64_t update = 0; update < TH_MAX_QUEUED_RESULTS; ++update) queued.train(update);
  EXPECT_THROW(queued.train(TH_MAX_QUEUED_RESULTS), sdk::Error);
  const auto found = queued.outcome();
  EXPECT_EQ(machine.launches.size(), 4);
  EXPECT_EQ(found, one_by_one(kSmallLayers, 1, 3, TH_MAX_QUEUED_RESULTS));
}

TEST_F(Fused, KeptSamplesGiveTheSameBits) {
  Queued queued(launcher, kSmallLayers, 2, 3);
  ASSERT_TRUE(queued.executable->keep_samples(5 * kBatch));
  for (int64_t first = 0; first < 5 * kBatch; first += kBatch) {
    queued.with_batch(first, kBatch, [&](const sdk::Batch& batch) {
      queued.executable->write_samples(first, batch);
    });
  }
  for (int64_t update = 0; update < 40; ++update) queued.train(update, update % 7 != 0);
  EXPECT_EQ(queued.outcome(), one_by_one(kSmallLayers, 2, 3, 40));
}

TEST_F(Fused, SamplesThatWouldCrowdTheDeviceAreNotKept) {
  const Queued queued(launcher, kSmallLayers, 2, 3);
  machine.free = 1 << 20;
  EXPECT_TRUE(queued.executable->keep_samples(4000));
  EXPECT_FALSE(queued.executable->keep_samples(5000));
}

TEST_F(Fused, ModelsThatTakeTurnsShareALaunchAndTrainAsTheyWouldAlone) {
  const std::array<std::string, 2> layers{kSmallLayers, zoo_layers("mlp")};
  constexpr std::array kBlocks{3, 1, 4, 2};  // the last does not fit beside the others
  std::deque<Queued> models;
  for (size_t i = 0; i < kBlocks.size(); ++i)
    models.emplace_back(launcher, layers[i % 2], i, kBlocks[i]);
  for (int64_t update = 0; update < 32; ++update) {
    for (Queued& model : models) model.train(update);
  }
  for (Queued& model : models) model.collect();
  std::vector<int> jobs(machine.launches.size());
  std::ranges::transform(machine.launches, jobs.begin(), &fused::Launch::job_count);
  EXPECT_THAT(jobs, ::testing::ElementsAre(3, 1, 3, 1));
  for (size_t i = 0; i < kBlocks.size(); ++i)
    EXPECT_EQ(models[i].outcome(), one_by_one(layers[i % 2], i, kBlocks[i], 32)) << i;
}

TEST_F(Fused, TimingTheLayersLeavesTheQueuedResults) {
  Queued queued(launcher, kSmallLayers, 3, 2);
  queued.train(0);
  const std::array groups{ThGroup{}};
  queued.with_batch(0, kBatch, [&](const sdk::Batch& batch) {
    const std::vector<ThLayerTime> times = queued.executable->time_layers(batch, {{}, groups});
    ASSERT_EQ(times.size(), 7);
    for (size_t i = 0; i < times.size(); ++i) {
      EXPECT_EQ(times[i].fused, i == 2 ? 1 : 0) << i;
      EXPECT_EQ(times[i].forward_seconds > 0, i != 2) << i;
    }
  });
  queued.collect();
  EXPECT_EQ(queued.losses, one_by_one(kSmallLayers, 3, 2, 1).first);
}

// The emulator refuses a launch that asks for more shared memory than the device has.
TEST(FusedPlans, TheZooRunsWithinThePredictedMemoryOnEachGeneration) {
  int planned = 0;
  for (const auto& file : std::filesystem::directory_iterator(source_folder() / "configs/models")) {
    const Setting model = read_yaml_file(file.path());
    const std::string name = file.path().stem();
    if (model.find("layers") == nullptr || !name.starts_with("CLS_")) continue;
    const sdk::Program program = model_of(zoo_layers(name), {3, 512}, 4).program;
    for (const fused::Limits limits :
         {fused::Limits{108, 163 << 10}, {84, 99 << 10}, {132, 227 << 10}}) {
      Emulator machine(limits, 0);
      fused::Launcher launcher(machine);
      const fused::Plan plan = fused::make_plan(program, 300, limits);
      const ThMemoryEstimate estimate = fused::estimate_memory(plan, 300);
      Runner runner(program, {}, fused::compile(program, plan, 300, launcher));
      EXPECT_EQ(machine.allocated_bytes, estimate.parameter_bytes + estimate.gradient_bytes +
                                             estimate.optimizer_bytes + estimate.activation_bytes +
                                             estimate.workspace_bytes)
          << name;
      runner.apply_update();
      EXPECT_EQ(machine.launches.at(0).shared_bytes, plan.shared_quads * sizeof(cuda::Quad));
    }
    ++planned;
  }
  EXPECT_GE(planned, 20);
}

TEST(FusedPlans, DividersAreExact) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100'000; ++trial) {
    const auto draw = [&] { return static_cast<int>(random() >> (1 + (random() % 31))); };
    const int number = draw();
    const int divisor = std::max(draw(), 1);
    ASSERT_EQ(fused::Divider::by(divisor)(number), number / divisor) << number << " " << divisor;
  }
}

}  // namespace
}  // namespace trainhost::testing
