// A block's view of a step. The phases are templates on `Threads`, which the GPU and the tests'
// emulator each provide:
//
//   each(count, body)       calls body(item) for every item, in any order
//   reduce<Join>(count, log_parts, part, finish)
//                           calls finish(item, total), where the total joins the Quads of
//                           part(item, p) for every p below 2^log_parts, pairing them half by half
//   meet_blocks(counter, blocks)   a barrier between the model's blocks
//   note_time(place)        stores the time, in nanoseconds
//
// The block's threads have all finished a phase before any begins the next. Every thread runs the
// code between phases, so that code stores nothing, and reads nothing that the next phase stores.
#pragma once

#include <algorithm>

#include "fused/records.hpp"

namespace trainhost::cuda::fused {

struct Sum {
  static TH_KERNEL float of(float a, float b) { return a + b; }
};

struct Largest {
  static TH_KERNEL float of(float a, float b) { return fmaxf(a, b); }
};

template <class Threads>
struct Block : Threads {
  Quad* shared;
  Quad* spilled;
  Quad* model;
  int index;  // among the model's blocks

  template <class Type = Quad>
  TH_KERNEL Type* at(Place place) const {
    Quad* const own = place.space == Space::shared ? shared : spilled;
    return reinterpret_cast<Type*>((place.space == Space::model ? model : own) + place.offset);
  }
  // These two say where it is, which lets the compiler use that memory's own instructions.
  template <class Type = Quad>
  TH_KERNEL Type* in_shared(Place place) const {
    return reinterpret_cast<Type*>(shared + place.offset);
  }
  template <class Type = Quad>
  TH_KERNEL Type* in_model(Place place) const {
    return reinterpret_cast<Type*>(model + place.offset);
  }

  TH_KERNEL const Layout& layout() const { return *reinterpret_cast<const Layout*>(shared); }
  TH_KERNEL const Stage& stage(int place) const {
    return reinterpret_cast<const Stage*>(shared + kQuadsIn<Layout>)[place];
  }
  TH_KERNEL const StepRecord& step() const { return *in_shared<StepRecord>(layout().step); }
  TH_KERNEL const GroupRecord& group(int place) const {
    return reinterpret_cast<const GroupRecord*>(&step() + 1)[place];
  }

  TH_KERNEL bool trains() const { return step().outputs == nullptr; }
  TH_KERNEL int first_sample() const { return index * step().samples_a_block; }
  TH_KERNEL int samples_of(int block) const {
    const int most = step().samples_a_block;
    const int left = step().samples - (block * most);
    return left < 0 ? 0 : (left < most ? left : most);
  }
  TH_KERNEL int rows(const Matrix& matrix) const { return samples_of(index) * matrix.length; }
  TH_KERNEL int quads(const Matrix& matrix) const { return rows(matrix) * matrix.quads; }

  // A block's share of the gradient of the parameters from `parameter` on.
  TH_KERNEL Quad* partial_gradients(int block, int parameter) const {
    return in_model(layout().partial_gradients) + ((block * layout().parameter_quads) + parameter);
  }

  TH_KERNEL void meet() {
    if (layout().blocks > 1)
      this->meet_blocks(in_model<uint32_t>(layout().barrier), index, layout().blocks);
  }
};

// Where a quad of a Matrix is.
struct Cell {
  int row;
  int quad;
  int sample;
  int position;

  TH_KERNEL Cell(const Matrix& matrix, int item)
      : row(matrix.by_quads(item)),
        quad(item - (row * matrix.quads)),
        sample(matrix.by_length(row)),
        position(row - (sample * matrix.length)) {}
};

// The place among a Matrix's floats of a sample's element, counted as PyTorch does.
TH_KERNEL int float_place(const Matrix& matrix, int sample, int element) {
  const int channel = matrix.by_length(element);
  const int position = element - (channel * matrix.length);
  return (((sample * matrix.length) + position) * matrix.quads * 4) + channel;
}

// Calls use(i, load(i)) for i from `first` to `end`, in steps of 2^log_step. A thread waits once
// for all the loads that it has on their way, so it makes AtOnce of them before it uses any.
template <int AtOnce, class Load, class Use>
TH_KERNEL void sweep(int first, int end, int log_step, const Load& load, const Use& use) {
  TH_UNROLL(1)
  for (; first < end; first += AtOnce << log_step) {
    std::array<decltype(load(0)), AtOnce> loaded{};
    TH_UNROLL(8)
    for (int i = 0; i < AtOnce; ++i) {
      if (first + (i << log_step) < end) loaded[i] = load(first + (i << log_step));
    }
    TH_UNROLL(8)
    for (int i = 0; i < AtOnce; ++i) {
      if (first + (i << log_step) < end) use(first + (i << log_step), loaded[i]);
    }
  }
}

template <int AtOnce, class Load>
TH_KERNEL Quads<1> sweep_sum(int first, int end, int log_step, const Load& load) {
  Quads<1> sum{};
  sweep<AtOnce>(first, end, log_step, load, [&](int /*i*/, Quad value) { sum[0] += value; });
  return sum;
}

TH_KERNEL void store(Quad& place, Quad value, bool adds) {
  place = adds ? place + value : value;
}

}  // namespace trainhost::cuda::fused
