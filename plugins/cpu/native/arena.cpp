#include "native/arena.hpp"

#include <sys/mman.h>

#include <map>
#include <new>
#include <set>
#include <utility>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) static_cast<void>(0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) static_cast<void>(0)
#endif

namespace trainhost::cpu {
namespace {

// Two cache lines, which prefetchers move as a pair.
constexpr size_t kAlignment = 128;
// Large buffers often have sizes that are powers of two. An odd gap keeps the tiles that a stage
// takes from each of them out of each other's cache sets.
constexpr size_t kLargeBytes = size_t{256} * 1024;
constexpr size_t kLargeGap = 85 * kAlignment;

// The gap after each copy is what lets AddressSanitizer see an overrun inside the arena.
size_t stride_of(const Reservation& reservation) {
  const size_t gap = reservation.bytes < kLargeBytes ? kAlignment : kLargeGap;
  return ((reservation.bytes + kAlignment - 1) / kAlignment * kAlignment) + gap;
}

}  // namespace

Arena::~Arena() {
  if (memory_ == nullptr) return;
  ASAN_UNPOISON_MEMORY_REGION(memory_, size_);
  munmap(memory_, size_);
}

uint64_t Arena::bytes(Use use) const {
  uint64_t total = 0;
  std::set<Index> counts;  // of copies; each has a gap after every set of them
  for (const Reservation& reservation : reservations_) {
    if (reservation.use == use) total += stride_of(reservation) * reservation.copies;
    if (use == Use::workspace && counts.insert(reservation.copies).second)
      total += kLargeGap * reservation.copies;
  }
  return total;
}

// The buffers with as many copies lie together: copy 0 of each, then copy 1 of each, and so on. A
// core fetches memory past the end of what it reads, and would else take that from another core.
void Arena::allocate() {
  std::map<Index, size_t> strides;  // by the number of copies
  for (const Reservation& each : reservations_) strides[each.copies] += stride_of(each);
  std::map<Index, size_t> offsets;
  size_ = kAlignment;
  for (auto& [copies, stride] : strides) {
    offsets[copies] = size_;
    stride += kLargeGap;
    size_ += stride * copies;
  }
  // Fresh pages are zero, and each is placed near the thread that first writes it.
  void* memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  memory_ = memory;
#ifdef MADV_HUGEPAGE
  madvise(memory_, size_, MADV_HUGEPAGE);  // advice only
#endif
  ASAN_POISON_MEMORY_REGION(memory_, size_);
  for (Reservation& reservation : reservations_) {
    size_t& offset = offsets[reservation.copies];
    reservation.data =
        static_cast<std::byte*>(memory_) + std::exchange(offset, offset + stride_of(reservation));
    reservation.stride = strides[reservation.copies];
    for (Index copy = 0; copy < reservation.copies; ++copy)
      ASAN_UNPOISON_MEMORY_REGION(reservation.data + (copy * reservation.stride),
                                  reservation.bytes);
  }
}

}  // namespace trainhost::cpu
