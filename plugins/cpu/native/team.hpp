// Threads that run one function together, with barriers. A step has some twenty barriers in a few
// hundred microseconds, so a waiting thread spins first; it then yields, and at last sleeps.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace trainhost::cpu {

class Team {
 public:
  // `size` counts the calling thread.
  explicit Team(int size);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  // Calls body(thread) on every thread, the caller being 0, and returns when all are done.
  // The body must not throw. Allocates nothing.
  template <class Body>
  void run(const Body& body) {
    run_erased([](const void* erased, int thread) { (*static_cast<const Body*>(erased))(thread); },
               &body);
  }

  // Inside run: returns once every thread has called it.
  void barrier();

 private:
  using Function = void (*)(const void* body, int thread);

  void run_erased(Function function, const void* body);
  void serve(int thread);
  void stop();

  int size_;
  Function function_ = nullptr;  // null tells the workers to leave
  const void* body_ = nullptr;
  std::vector<std::thread> workers_;
  alignas(128) std::atomic<uint32_t> job_{0};
  alignas(128) std::atomic<int> arrived_{0};
  std::atomic<uint32_t> round_{0};
};

}  // namespace trainhost::cpu
