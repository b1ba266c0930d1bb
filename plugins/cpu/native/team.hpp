// Threads that share the phases of a step. A phase is cut into a fixed number of parts, usually
// one for each thread. Each takes its own and then any that nobody has begun, so a thread that has
// lost its core holds nothing up unless it is in the middle of a part. Who runs a part changes no
// result.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <new>
#include <thread>
#include <type_traits>
#include <vector>

namespace trainhost::cpu {

// While it lives, this thread takes denormal floats for 0. The moments of a dead unit decay into
// them, and they cost x86 up to a hundred cycles each.
class WithoutDenormals {
 public:
  WithoutDenormals();
  WithoutDenormals(const WithoutDenormals&) = delete;
  WithoutDenormals& operator=(const WithoutDenormals&) = delete;
  ~WithoutDenormals();

 private:
  [[maybe_unused]] unsigned saved_ = 0;
};

class Team {
 public:
  using Clock = std::chrono::steady_clock;
  struct Tally {
    int64_t phases = 0;
    Clock::duration time{};
  };

  // `size` counts the parts. The `threads`, with the calling one, are at most as many.
  Team(int size, int threads);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  // Calls body(part) once for each part below the size, and returns when all are done. The body
  // must not throw. It is copied, so that a thread finds all it needs in the cache line that wakes
  // it.
  template <class Body>
  void run(const Body& body) {
    static_assert(std::is_trivially_copyable_v<Body> && sizeof body <= sizeof body_);
    const Clock::time_point start = tally_ != nullptr ? Clock::now() : Clock::time_point();
    if (threads_ == 1) {
      for (int part = 0; part < size_; ++part) body(part);
    } else {
      new (body_.data()) Body(body);
      function_ = [](const void* erased, int part) { (*static_cast<const Body*>(erased))(part); };
      run_phase();
    }
    if (tally_ == nullptr) return;
    ++tally_->phases;
    tally_->time += Clock::now() - start;
  }

  // Adds the phases from now on to `tally`, or with null to none.
  void count_in(Tally* tally) { tally_ = tally; }

 private:
  // Where threads wait for a count. A step has some twenty phases in a few hundred microseconds, so
  // they spin before they sleep.
  class alignas(128) WaitQueue {
   public:
    void advance(std::atomic<uint64_t>& count);
    // Returns the count once it is `wanted` or more. A thread that `yields` lets others have its
    // core meanwhile, which may cost it a time slice.
    uint64_t await(const std::atomic<uint64_t>& count, uint64_t wanted, bool yields);

   private:
    std::atomic<int> sleepers_{0};
    std::mutex mutex_;
    std::condition_variable wake_;
  };
  struct alignas(128) Count {
    std::atomic<uint64_t> value{0};
  };

  void run_phase();
  // False if another thread has it.
  bool try_part(int part, uint64_t phase);
  int first_part(int thread) const { return thread * size_ / threads_; }
  void serve(int thread);
  void stop();

  alignas(128) std::atomic<uint64_t> phase_{0};
  void (*function_)(const void* body, int part) = nullptr;
  std::array<uint64_t, 6> body_{};
  Count finished_parts_;  // other than the first
  WaitQueue workers_queue_;
  WaitQueue callers_queue_;
  std::vector<Count> claims_;  // by part, the last phase in which it was begun
  std::vector<std::thread> workers_;
  int size_;
  int threads_;
  std::atomic<bool> stopping_{false};
  alignas(128) Tally* tally_ = nullptr;
};

}  // namespace trainhost::cpu
