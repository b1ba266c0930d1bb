// Memory that the next tile will need. A product fetches a little of it with each register tile, so
// that the wait for it passes during the arithmetic.
#pragma once

#include <algorithm>
#include <array>

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

class Lookahead {
 public:
  struct Stream {
    const float* start = nullptr;
    Index floats = 0;  // of a row
    Index stride = 0;
    Index rows = 0;
  };

  void add(const Stream& stream) {
    if (stream.floats <= 0) return;
    streams_.at(count_++) = stream;
    lines_ += stream.rows * ((stream.floats / kLine) + 1);
  }

  // Spreads it all over this many calls of fetch.
  void pace(Index calls) {
    lines_a_call_ = std::min((lines_ / std::max<Index>(calls, 1)) + 1, kMostAtOnce);
  }

  bool is_idle() const { return count_ == 0; }

  void fetch() {
    if (count_ == 0) return;
    Stream& stream = streams_[count_ - 1];
    const Index end = std::min(offset_ + (lines_a_call_ * kLine), stream.floats);
    for (Index i = offset_; i < end; i += kLine) __builtin_prefetch(stream.start + i, 0, 2);
    offset_ = end;
    if (end < stream.floats) return;
    offset_ = 0;
    if (--stream.rows > 0) {
      stream.start += stream.stride;
    } else {
      --count_;
    }
  }

 private:
  static constexpr Index kLine = 16;        // floats
  static constexpr Index kMostAtOnce = 24;  // more would wait for each other

  std::array<Stream, 4> streams_;
  size_t count_ = 0;
  Index lines_ = 0;
  Index lines_a_call_ = 0;
  Index offset_ = 0;
};

}  // namespace trainhost::cpu::kernels
