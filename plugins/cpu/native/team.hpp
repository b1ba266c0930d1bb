// Threads that share the phases of a step. A phase is cut into as many parts as there are threads.
// Each thread takes its own part and then any that nobody has begun, so a thread that has lost its
// core holds nothing up unless it is in the middle of a part. Who runs a part changes no result.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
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
  // `size` counts the calling thread.
  explicit Team(int size);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  // Calls body(part) once for each part below the size, and returns when all are done.
  // The body must not throw. Allocates nothing.
  template <class Body>
  void run(const Body& body) {
    if (size_ == 1) return body(0);
    run_erased([](const void* erased, int part) { (*static_cast<const Body*>(erased))(part); },
               &body);
  }

 private:
  using Function = void (*)(const void* body, int part);

  // A count that threads wait for. A step has some twenty phases in a few hundred microseconds, so
  // they spin before they sleep.
  class Counter {
   public:
    void advance();
    // Returns the count once it is `wanted` or more. A thread that `yields` lets others have its
    // core meanwhile, which may cost it a time slice.
    uint64_t await(uint64_t wanted, bool yields);

   private:
    alignas(128) std::atomic<uint64_t> count_{0};
    alignas(128) std::atomic<int> sleepers_{0};
    std::mutex mutex_;
    std::condition_variable wake_;
  };
  struct alignas(128) Claim {
    std::atomic<uint64_t> phase{0};  // the last in which the part was begun
  };

  void run_erased(Function function, const void* body);
  // False if another thread has it.
  bool try_part(int part, uint64_t phase);
  void serve(int thread);
  void stop();

  Counter phases_;
  Counter finished_parts_;  // other than the first
  Function function_ = nullptr;
  const void* body_ = nullptr;
  uint64_t phase_ = 0;
  std::vector<Claim> claims_;
  std::vector<std::thread> workers_;
  int size_;
  std::atomic<bool> stopping_{false};
};

}  // namespace trainhost::cpu
