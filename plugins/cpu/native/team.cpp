#include "native/team.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <chrono>

#ifdef __SSE2__
#include <pmmintrin.h>
#endif

namespace trainhost::cpu {
namespace {

bool spin_for(const std::atomic<uint64_t>& count, uint64_t wanted, int spins) {
  for (; spins > 0 && count < wanted; --spins) hwy::Pause();
  return spins > 0;
}

}  // namespace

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

void Team::WaitQueue::advance(std::atomic<uint64_t>& count) {
  ++count;
  if (sleepers_ == 0) return;
  mutex_.lock();  // so that no sleeper is between its last look and its sleep
  mutex_.unlock();
  wake_.notify_all();
}

uint64_t Team::WaitQueue::await(const std::atomic<uint64_t>& count, uint64_t wanted, bool yields) {
  constexpr std::chrono::microseconds kAwake(300);
  std::chrono::steady_clock::time_point deadline;
  for (bool first = true;; first = false) {
    if (spin_for(count, wanted, 256)) return count;
    const auto now = std::chrono::steady_clock::now();
    if (first) deadline = now + kAwake;
    if (now > deadline) break;
    if (yields) std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  wake_.wait(lock, [&] { return count >= wanted; });
  --sleepers_;
  return count;
}

Team::Team(int size, int threads) : claims_(size), size_(size), threads_(std::min(size, threads)) {
  try {
    for (int thread = 1; thread < threads_; ++thread)
      workers_.emplace_back(&Team::serve, this, thread);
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
  workers_queue_.advance(phase_);
  for (std::thread& worker : workers_) worker.join();
}

bool Team::try_part(int part, uint64_t phase) {
  std::atomic<uint64_t>& claim = claims_[part].value;
  uint64_t earlier = phase - 1;
  if (claim.load(std::memory_order_relaxed) != earlier ||
      !claim.compare_exchange_strong(earlier, phase))
    return false;
  function_(body_.data(), part);
  callers_queue_.advance(finished_parts_.value);
  return true;
}

void Team::run_phase() {
  const uint64_t phase = phase_.load(std::memory_order_relaxed) + 1;
  const uint64_t parts = phase * (size_ - 1);
  workers_queue_.advance(phase_);
  function_(body_.data(), 0);
  for (int part = 1; part < first_part(1); ++part) try_part(part, phase);
  // A look at a claim takes its cache line from the worker, who is most likely about to finish.
  if (spin_for(finished_parts_.value, parts, 128)) return;
  for (int part = size_ - 1; part > 0; --part) try_part(part, phase);
  callers_queue_.await(finished_parts_.value, parts, false);
}

void Team::serve(int thread) {
  const WithoutDenormals fast;
  for (uint64_t phase = 0;;) {
    phase = workers_queue_.await(phase_, phase + 1, true);
    if (stopping_) return;
    for (int part = first_part(thread); part < size_ && try_part(part, phase);) ++part;
  }
}

}  // namespace trainhost::cpu
