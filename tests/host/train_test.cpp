#include <cmath>
#include <set>

#include "base/child_process.hpp"
#include "support/fixtures.hpp"
#include "train/batches.hpp"
#include "train/monitor.hpp"

namespace trainhost::testing {
namespace {

TEST(Batches, CoverEverySampleOnceAndWeighUpdatesByTheirRealSize) {
  for (int64_t samples = 2; samples < 40; ++samples) {
    for (int64_t size = 2; size < 9; ++size) {
      for (const int64_t accumulation : {1, 2, 3, 50}) {
        const bool needs_two = (samples + size) % 2 == 0;
        int64_t next = 0;
        int64_t in_update = 0;
        for (const PlannedBatch& batch : plan_batches(samples, size, accumulation, needs_two)) {
          ASSERT_EQ(batch.first, next);
          ASSERT_EQ(batch.first_place, in_update);
          ASSERT_GE(batch.samples, needs_two ? 2 : 1);
          ASSERT_LE(batch.samples, size + (needs_two ? 1 : 0));
          next += batch.samples;
          in_update = batch.ends_update() ? 0 : in_update + batch.samples;
        }
        ASSERT_EQ(next, samples);
        ASSERT_EQ(in_update, 0);
      }
    }
  }
}

TEST(Batches, TheRanksSharesCoverABatchOnceAndEvenly) {
  for (const int64_t least : {1, 2}) {
    for (int64_t samples = least; samples <= 40; ++samples) {
      for (int64_t count = 1; count <= 9; ++count) {
        const int64_t largest = share_of(samples, {0, count}, least == 2).samples;
        int64_t next = 0;
        int64_t takers = 0;
        for (int64_t rank = 0; rank < count; ++rank) {
          const Share share = share_of(samples, {rank, count}, least == 2);
          ASSERT_EQ(share.first, next);
          next += share.samples;
          if (share.samples == 0) continue;
          ++takers;
          ASSERT_GE(share.samples, std::max(least, largest - 1));
          ASSERT_LE(share.samples, largest);
        }
        ASSERT_EQ(next, samples);
        ASSERT_EQ(takers, std::min(count, samples / least));
      }
    }
  }
}

TEST(Batches, EachEpochHasItsOwnRepeatableOrder) {
  std::vector<Window> windows(50);
  for (size_t i = 0; i < windows.size(); ++i) windows[i].offset = i;
  const auto order = [&](int64_t epoch) {
    std::vector<size_t> offsets;
    for (const Window& window : epoch_order(windows, pinned_with(), epoch)) {
      offsets.push_back(window.offset);
    }
    return offsets;
  };
  const std::vector<size_t> first = order(0);
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 50);
  EXPECT_EQ(first, order(0));
  EXPECT_NE(first, order(1));
}

TEST(Batches, TheBalancedSamplerDrawsEachClassAsOften) {
  std::vector<Window> windows(6000);
  for (size_t i = 0; i < windows.size(); ++i) windows[i] = {i, 0, i < 60 ? 2 : 0};
  const std::vector<Window> order =
      epoch_order(windows, pinned_with({"training.sampler=balanced"}), 0);
  std::multiset<size_t> rare;
  for (const Window& window : order) {
    if (window.label == 2) rare.insert(window.offset);
  }
  EXPECT_EQ(order.size(), windows.size());
  EXPECT_NEAR(rare.size(), 3000, 150);
  EXPECT_EQ(std::set(rare.begin(), rare.end()).size(), 60);
}

// A mark an epoch, until it stops: B for a new best.
std::string watch(const std::vector<std::pair<double, double>>& accuracies_and_losses,
                  std::vector<std::string> overrides = {}) {
  overrides.emplace_back("training.early_stopping_patience=2");
  const Monitor monitor(pinned_with(overrides), {"loss", "accuracy", "f1"}, true);
  MonitorState state;
  std::string marks;
  for (const auto& [accuracy, loss] : accuracies_and_losses) {
    Record record;
    record.validation = Scores{1, {{"loss", loss}, {"accuracy", accuracy}}};
    marks += monitor.observe(record, state) ? 'B' : '.';
    if (monitor.should_stop(state)) return marks + " stop";
  }
  return marks;
}

TEST(Monitor, StopsAfterItsPatienceInARow) {
  const std::vector<std::pair<double, double>> run{{.5, 1}, {.4, 1}, {.6, 1},
                                                   {.6, 1}, {.5, 1}, {.9, 1}};
  EXPECT_EQ(watch(run), "B.B.. stop");
  EXPECT_EQ(watch(run, {"training.early_stopping=false"}), "B.B..B");
}

TEST(Monitor, ATieGoesToTheLowerLoss) {
  EXPECT_EQ(watch({{1, .3}, {1, .2}, {1, .25}, {.9, .1}}), "BB.. stop");
  EXPECT_EQ(watch({{1, .3}, {.9, .1}}, {"training.monitor=loss"}), "BB");
}

TEST(Monitor, ASmallGainIsKeptButUsesPatience) {
  EXPECT_EQ(watch({{.5, 1}, {.51, 1}, {.52, 1}}, {"training.early_stopping_min_delta=0.05"}),
            "BBB stop");
}

TEST(Monitor, ANaNIsNeverBestAndBlocksNothing) {
  EXPECT_EQ(watch({{std::nan(""), 1}, {.1, 1}, {.2, std::nan("")}}), ".B.");
}

TEST(Monitor, AValidationMetricNeedsAValidationSplit) {
  EXPECT_EQ(Monitor(pinned_with(), {"loss", "accuracy", "f1"}, false).metric(), "train_loss");
  EXPECT_THAT(rejection([] {
                Monitor(pinned_with({"training.monitor=f1"}), {"loss", "accuracy", "f1"}, false);
              }),
              ::testing::HasSubstr("needs a validation split"));
}

TEST(ChildProcess, GivesItsOutputOrIsStopped) {
  EXPECT_EQ(run_child({"/bin/echo", {"a; $b"}}).output, "a; $b\n");
  EXPECT_TRUE(
      run_child({.program = "/bin/sleep", .arguments = {"600"}, .timeout = 0.05}).timed_out);
}

TEST(ChildProcess, TakesInputAndTellsHowItEnded) {
  const std::string input(500'000, 'x');  // more than a pipe holds
  const ChildResult result = run_child({"/bin/sh", {"-c", "cat; pwd >&2; exit 7"}, "/", input});
  EXPECT_EQ(result.output, input);
  EXPECT_EQ(result.errors, "/\n");
  EXPECT_EQ(result.exit_code, 7);
  EXPECT_EQ(run_child({"/bin/sh", {"-c", "kill -9 $$"}}).exit_code, 137);
}

}  // namespace
}  // namespace trainhost::testing
