#include "native/team.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <set>

namespace trainhost::testing {
namespace {

// With more threads than cores most parts are taken by another, and the pauses put workers to
// sleep.
TEST(Team, RunsEachPartOnceAPhase) {
  for (const auto& [size, threads] : {std::pair{1, 1}, {2, 2}, {5, 5}, {64, 64}, {4, 1}, {7, 3}}) {
    cpu::Team team(size, threads);
    std::vector<int> counts(size);
    for (int phase = 1; phase <= 2000; ++phase) {
      team.run([&](int part) { ++counts[part]; });
      ASSERT_EQ(counts, std::vector<int>(size, phase));
      if (phase % 200 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
}

TEST(Team, WakesEveryThreadForPartsThatWaitForEachOther) {
  cpu::Team team(4, 4);
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  std::atomic<int> begun = 0;
  std::vector<std::thread::id> threads(4);
  team.run([&](int part) {
    threads[part] = std::this_thread::get_id();
    for (++begun; begun < 4;) std::this_thread::yield();
  });
  EXPECT_EQ(std::set(threads.begin(), threads.end()).size(), 4);
}

}  // namespace
}  // namespace trainhost::testing
