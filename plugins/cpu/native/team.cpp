#include "native/team.hpp"

#include <hwy/cache_control.h>

#include <chrono>

#ifdef __SSE2__
#include <pmmintrin.h>
#endif

namespace trainhost::cpu {

#ifdef __SSE2__
WithoutDenormals::WithoutDenormals() : saved_(_mm_getcsr()) {
  _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
}
WithoutDenormals::~WithoutDenormals() {
  _mm_setcsr(saved_);
}
#else
WithoutDenormals::WithoutDenormals() = default;
WithoutDenormals::~WithoutDenormals() = default;
#endif

void Team::Counter::advance() {
  ++count_;
  if (sleepers_ == 0) return;
  mutex_.lock();  // so that no sleeper is between its last look and its sleep
  mutex_.unlock();
  wake_.notify_all();
}

uint64_t Team::Counter::await(uint64_t wanted, bool yields) {
  constexpr int kSpins = 256;
  constexpr std::chrono::microseconds kAwake(300);
  std::chrono::steady_clock::time_point deadline;
  for (bool first = true;; first = false) {
    for (int spin = 0; spin < kSpins; ++spin) {
      if (const uint64_t count = count_.load(std::memory_order_acquire); count >= wanted)
        return count;
      hwy::Pause();
    }
    const auto now = std::chrono::steady_clock::now();
    if (first) deadline = now + kAwake;
    if (now > deadline) break;
    if (yields) std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  wake_.wait(lock, [&] { return count_ >= wanted; });
  --sleepers_;
  return count_;
}

Team::Team(int size) : claims_(size), size_(size) {
  try {
    for (int thread = 1; thread < size; ++thread) workers_.emplace_back(&Team::serve, this, thread);
  } catch (...) {
    stop();
    throw;
  }
}

Team::~Team() {
  stop();
}

void Team::stop() {
  stopping_ = true;
  phases_.advance();
  for (std::thread& worker : workers_) worker.join();
}

bool Team::try_part(int part, uint64_t phase) {
  std::atomic<uint64_t>& claim = claims_[part].phase;
  uint64_t earlier = phase - 1;
  if (claim.load(std::memory_order_relaxed) != earlier ||
      !claim.compare_exchange_strong(earlier, phase))
    return false;
  function_(body_, part);
  finished_parts_.advance();
  return true;
}

void Team::run_erased(Function function, const void* body) {
  function_ = function;
  body_ = body;
  ++phase_;
  phases_.advance();
  function(body, 0);
  for (int part = size_ - 1; part > 0; --part) try_part(part, phase_);
  finished_parts_.await(phase_ * (size_ - 1), false);
}

void Team::serve(int thread) {
  const WithoutDenormals fast;
  for (uint64_t phase = phases_.await(1, true); !stopping_;
       phase = phases_.await(phase + 1, true)) {
    for (int part = thread; part < size_ && try_part(part, phase);) ++part;
  }
}

}  // namespace trainhost::cpu
