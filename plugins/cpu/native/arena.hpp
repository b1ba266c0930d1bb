// All the memory of an executable: planned first, then allocated once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "native/kernels/layout.hpp"

namespace trainhost::cpu {

using kernels::Index;

enum class Use : uint8_t { parameters, gradients, optimizer, activations, workspace };

struct Reservation {
  Use use = Use::workspace;
  Index copies = 1;
  size_t bytes = 0;  // of one copy
  size_t stride = 0;
  std::byte* data = nullptr;
};

// A handle to zeroed memory, with one copy or one a thread. Copies share no cache line.
template <class Element>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Reservation* reservation) : reservation_(reservation) {}

  bool is_reserved() const { return reservation_ != nullptr; }
  // Before Arena::allocate.
  void fit(Index count) const {
    const size_t bytes = static_cast<size_t>(count) * sizeof(Element);
    if (bytes > reservation_->bytes) reservation_->bytes = bytes;
  }
  // After it.
  Element* data(Index copy = 0) const {
    return reinterpret_cast<Element*>(reservation_->data + (copy * reservation_->stride));
  }

 private:
  Reservation* reservation_ = nullptr;
};

class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  template <class Element>
  Buffer<Element> reserve(Use use, Index count, Index copies = 1) {
    const Buffer<Element> buffer(&reservations_.emplace_back(Reservation{use, copies}));
    buffer.fit(count);
    return buffer;
  }

  uint64_t bytes(Use use) const;
  // Throws std::bad_alloc.
  void allocate();
  uint64_t allocated_bytes() const { return size_; }

 private:
  std::deque<Reservation> reservations_;
  void* memory_ = nullptr;
  size_t size_ = 0;
};

}  // namespace trainhost::cpu
