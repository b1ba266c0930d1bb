#include "plugins/cuda/emulator.hpp"

#include <trainhost/sdk/error.hpp>

#include <barrier>
#include <chrono>
#include <cstring>
#include <numeric>
#include <random>
#include <thread>

#include "fused/phases/step.hpp"

namespace trainhost::testing {
namespace {

namespace fused = cuda::fused;

// A read of memory that nothing has written then spoils the result.
constexpr cuda::Quad kUnwritten{{NAN, NAN, NAN, NAN}};

struct ShuffledThreads {
  template <class Body>
  void each(int count, const Body& body) const {
    std::vector<int> items(count);
    std::iota(items.begin(), items.end(), 0);
    std::shuffle(items.begin(), items.end(), *random);
    for (const int item : items) body(item);
  }

  template <class Join, class Part, class Finish>
  void reduce(int count, int log_parts, const Part& part, const Finish& finish) const {
    std::vector<decltype(part(0, 0))> parts(size_t{1} << log_parts);
    each(count, [&](int item) {
      const size_t scramble = (*random)() % parts.size();
      for (size_t i = 0; i < parts.size(); ++i) parts[i ^ scramble] = part(item, i ^ scramble);
      for (size_t half = parts.size() / 2; half > 0; half /= 2) {
        for (size_t i = 0; i < half; ++i) {
          for (size_t q = 0; q < parts[i].size(); ++q) {
            parts[i][q] = cuda::by_lane(
                [&](int j) { return Join::of(parts[i][q][j], parts[i + half][q][j]); });
          }
        }
      }
      finish(item, parts[0]);
    });
  }

  void meet_blocks(uint32_t* /*counter*/, int /*index*/, int /*blocks*/) const {
    barrier->arrive_and_wait();
  }

  static void note_time(uint64_t& place) {
    place = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  std::minstd_rand* random;
  std::barrier<>* barrier;
};

void run_launch(const fused::Launch& launch, unsigned seed) {
  std::deque<std::barrier<>> barriers;
  std::vector<std::thread> blocks;
  for (int job = 0; job < launch.job_count; ++job) {
    const int first = launch.jobs[job].first_block;
    const int end = job + 1 < launch.job_count ? launch.jobs[job + 1].first_block : launch.blocks;
    std::barrier<>* const barrier = &barriers.emplace_back(end - first);
    for (int index = first; index < end; ++index) {
      blocks.emplace_back([&launch, seed, barrier, index] {
        std::minstd_rand random((1000 * seed) + index + 1);
        std::vector shared(launch.shared_bytes / sizeof(cuda::Quad), kUnwritten);
        fused::run_block(ShuffledThreads{&random, barrier}, launch, index, shared.data());
      });
    }
  }
  for (std::thread& block : blocks) block.join();
}

fused::Memory filled(int64_t quads, cuda::Quad value) {
  const auto memory = std::make_shared<std::vector<cuda::Quad>>(quads, value);
  return {memory, memory->data()};
}

}  // namespace

fused::Memory Emulator::allocate(int64_t quads) {
  allocated_bytes += quads * sizeof(cuda::Quad);
  return filled(quads, {});
}

fused::Memory Emulator::allocate_mapped(int64_t quads) {
  return filled(quads, kUnwritten);
}

void Emulator::copy(const void* from, void* to, size_t bytes) {
  if (bytes > 0) queue_.emplace_back([=] { std::memcpy(to, from, bytes); });
}

void Emulator::launch(const fused::Launch& launch) {
  if (launch.blocks > limits_.blocks || launch.shared_bytes > limits_.shared_bytes)
    throw sdk::Error(TH_DEVICE_ERROR, "the launch is too large for the device");
  launches.push_back(launch);
  queue_.emplace_back([launch, seed = seed_++] { run_launch(launch, seed); });
}

int64_t Emulator::mark() {
  queue_.emplace_back([this] { ++passed_; });
  return ++marks_;
}

bool Emulator::has_passed(int64_t mark, bool waits) {
  for (; waits && passed_ < mark; queue_.pop_front()) queue_.front()();
  return passed_ >= mark;
}

}  // namespace trainhost::testing
