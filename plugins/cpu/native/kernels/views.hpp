// A tensor seen in another order, or broadcast: the moves of permutations, slices and reductions.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// Takes the row-major positions of one shape to the elements of a tensor.
class View {
 public:
  View() = default;
  // The strides are in elements, and 0 where the tensor is broadcast.
  View(std::span<const int64_t> sizes, std::span<const int64_t> strides);

  Index element_at(Index position) const {
    Index element = 0;
    for (int dim = 0; dim + 1 < rank_; position /= sizes_[dim++])
      element += position % sizes_[dim] * strides_[dim];
    return element + (position * strides_[rank_ - 1]);
  }

  // Calls body(the positions before it, its first element, its length, its stride) for each run of
  // evenly spaced elements among `count` positions from `first`.
  template <class Body>
  [[gnu::always_inline]] void for_runs(Index first, Index count, const Body& body) const {
    std::array<Index, kMostDimensions> place;
    Index element = 0;
    for (int dim = 0; dim < rank_; first /= sizes_[dim++]) {
      place[dim] = dim + 1 < rank_ ? first % sizes_[dim] : first;
      element += place[dim] * strides_[dim];
    }
    for (Index done = 0; done < count;) {
      const Index run = rank_ == 1 ? count : std::min(count - done, sizes_[0] - place[0]);
      body(done, element, run, strides_[0]);
      done += run;
      element -= std::exchange(place[0], 0) * strides_[0];
      for (int dim = 1; dim < rank_; ++dim) {
        element += strides_[dim];
        if (++place[dim] < sizes_[dim] || dim + 1 == rank_) break;
        element -= std::exchange(place[dim], 0) * strides_[dim];
      }
    }
  }

 private:
  static constexpr int kMostDimensions = 9;

  // From the last dimension to the first, with those joined that can be.
  int rank_ = 1;
  std::array<Index, kMostDimensions> sizes_{1};
  std::array<Index, kMostDimensions> strides_{};
};

// dense[i] = viewed[the element at position first + i]
void expand(const View& view, Index first, Index count, const float* viewed, float* dense);

// The other way. A maximum keeps a NaN.
enum class Fold : uint8_t { assign, add, maximum };
void fold(Fold how, const View& view, Index first, Index count, const float* dense, float* viewed);

}  // namespace trainhost::cpu::kernels
