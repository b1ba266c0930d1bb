#include "native/team.hpp"

#include <hwy/cache_control.h>

#include <chrono>

#ifdef __SSE2__
#include <pmmintrin.h>
#endif

namespace trainhost::cpu {
namespace {

void wait_for_change(const std::atomic<uint32_t>& counter, uint32_t old) {
  constexpr int kSpins = 512;
  constexpr std::chrono::microseconds kYielding(500);
  for (int spin = 0; spin < kSpins; ++spin) {
    if (counter.load(std::memory_order_acquire) != old) return;
    hwy::Pause();
  }
  const auto deadline = std::chrono::steady_clock::now() + kYielding;
  while (std::chrono::steady_clock::now() < deadline) {
    if (counter.load(std::memory_order_acquire) != old) return;
    std::this_thread::yield();
  }
  counter.wait(old);
}

void advance(std::atomic<uint32_t>& counter) {
  ++counter;
  counter.notify_all();
}

// The moments of a dead unit decay into denormals, which cost x86 up to a hundred cycles each.
template <class Body>
void without_denormals(const Body& body) {
#ifdef __SSE2__
  const unsigned saved = _mm_getcsr();
  _mm_setcsr(saved | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  body();
  _mm_setcsr(saved);
#else
  body();
#endif
}

}  // namespace

Team::Team(int size) : size_(size) {
  try {
    for (int thread = 1; thread < size; ++thread) workers_.emplace_back(&Team::serve, this, thread);
  } catch (...) {
    stop();
    throw;
  }
  run([](int /*thread*/) {});  // so that the first step does not wait for threads to start
}

Team::~Team() {
  stop();
}

void Team::stop() {
  function_ = nullptr;
  advance(job_);
  for (std::thread& worker : workers_) worker.join();
}

void Team::barrier() {
  if (size_ == 1) return;
  const uint32_t round = round_.load(std::memory_order_relaxed);
  if (arrived_.fetch_add(1, std::memory_order_acq_rel) + 1 < size_) {
    wait_for_change(round_, round);
    return;
  }
  arrived_.store(0, std::memory_order_relaxed);
  advance(round_);
}

void Team::run_erased(Function function, const void* body) {
  function_ = function;
  body_ = body;
  if (size_ > 1) advance(job_);
  without_denormals([&] { function(body, 0); });
  barrier();
}

void Team::serve(int thread) {
  for (uint32_t done = 0;; ++done) {
    wait_for_change(job_, done);
    if (function_ == nullptr) return;
    without_denormals([&] { function_(body_, thread); });
    barrier();
  }
}

}  // namespace trainhost::cpu
