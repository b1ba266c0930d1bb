// One thread's view of one call. A thread here is a part of each phase, whichever of the team's
// threads happens to run it.
#pragma once

#include <trainhost/sdk/executable.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>
#include <vector>

#include "native/kernels/transpose.hpp"
#include "native/team.hpp"

namespace trainhost::cpu {

using kernels::Index;

inline Index divide_up(Index count, Index divisor) {
  return (count + divisor - 1) / divisor;
}

inline Index round_up(Index count, Index multiple) {
  return divide_up(count, multiple) * multiple;
}

struct Range {
  Index first = 0;
  Index end = 0;

  Index size() const { return end - first; }
  Range times(Index factor) const { return {first * factor, end * factor}; }
  Range shifted(Index offset) const { return {first + offset, end + offset}; }
  // Empty, and inside this range, where they do not meet.
  Range clipped_to(Range bounds) const {
    const Index start = std::clamp(bounds.first, first, end);
    return {start, std::clamp(bounds.end, start, end)};
  }
};

// One of `parts` near-equal parts of [0, count).
inline Range part_of(Index count, Index part, Index parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

// Tile number `index` of [0, extent).
inline Range tile_of(Index extent, Index index, Index tile_size) {
  return {index * tile_size, std::min((index + 1) * tile_size, extent)};
}

// Splits a pass's time among the layers.
struct LayerClock {
  std::vector<ThLayerTime> times;  // the nodes', then the loss's
  std::chrono::steady_clock::time_point last = std::chrono::steady_clock::now();
};

// Asks for memory that another thread has written. A loop would wait for it a line at a time.
template <class Element>
void prefetch(const Element* first, Index count) {
  constexpr Index kLine = 64;
  const char* bytes = reinterpret_cast<const char*>(first);
  for (Index i = 0; i < count * Index{sizeof(Element)}; i += kLine) __builtin_prefetch(bytes + i);
}

// It has cache lines of its own, which stay with the other threads from phase to phase.
struct alignas(64) Pass {
  Index thread = 0;
  Index threads = 1;
  Index lanes = 1;
  const sdk::Batch* batch = nullptr;  // null for an update alone
  const sdk::Step* step = nullptr;    // null for inference
  const int64_t* rows = nullptr;      // of the batch's tensors, unless its samples are the first
  LayerClock* clock = nullptr;
  Index first_to_learn = 0;  // the stages before it are frozen, and need no gradients
  Index round = 0;           // of a stage that has several

  // Adds the time since the last call to one layer's.
  void charge(size_t layer, double ThLayerTime::* direction) const {
    if (clock == nullptr) return;
    const auto now = std::chrono::steady_clock::now();
    clock->times[layer].*direction +=
        std::chrono::duration<double>(now - std::exchange(clock->last, now)).count();
  }

  Index blocks() const { return divide_up(batch->samples, lanes); }
  Index samples_in(Index block) const {
    return std::min<Index>(lanes, batch->samples - (block * lanes));
  }
  Index row_of(Index block, Index lane) const {
    return rows == nullptr ? (block * lanes) + lane : rows[(block * lanes) + lane];
  }
  // Moves `count` floats of each of a block's samples, which are `stride` apart, into the lanes.
  void take_samples(Index block, const float* all, Index stride, Index count, float* out) const {
    std::array<const float*, kernels::kMostLanes> samples{};
    for (Index lane = 0; lane < samples_in(block); ++lane)
      samples[lane] = all + (row_of(block, lane) * stride);
    kernels::transpose_rows(samples.data(), samples_in(block), count, out);
  }
  // This thread's part of `count` items. A fixed split makes every sum repeatable, and leaves a
  // block with the same thread, and in its cache, from layer to layer.
  Range share(Index count) const { return part_of(count, thread, threads); }

  // Cuts [0, extent) of every block into tiles, and calls body(block, tile) for this thread's.
  template <class Body>
  void for_tiles(Index extent, Index tile_size, const Body& body) const {
    const Index tiles = divide_up(extent, tile_size);
    const Range mine = share(blocks() * tiles);
    for (Index item = mine.first; item < mine.end; ++item)
      body(item / tiles, tile_of(extent, item % tiles, tile_size));
  }

  // Calls body(block) for this thread's blocks.
  template <class Body>
  void for_blocks(const Body& body) const {
    const Range mine = share(blocks());
    for (Index block = mine.first; block < mine.end; ++block) body(block);
  }

  // Runs a phase: calls body(pass) with each thread's.
  template <class Body>
  void on(Team& team, const Body& body) const {
    team.run([this, body](int part) {
      Pass own = *this;
      own.thread = part;
      if (part > 0) own.clock = nullptr;
      body(own);
    });
  }
};

}  // namespace trainhost::cpu
