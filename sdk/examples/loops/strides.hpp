// Loops over a tensor's elements, which the kernels share.
#pragma once

#include <trainhost/sdk/primitives.hpp>

#include <array>

#include "loops.hpp"

namespace loops {

template <size_t N>
using Places = std::array<int64_t, N>;

// Calls body(places) for each element of `shape` in order, with its place in each of N tensors.
template <size_t N, class Body>
void for_each(const sdk::Shape& shape, const std::array<sdk::Shape, N>& strides, const Body& body,
              size_t dim = 0, Places<N> places = {}) {
  for (int64_t i = 0; i < shape[dim]; ++i) {
    dim + 1 == shape.size() ? body(places) : for_each(shape, strides, body, dim + 1, places);
    for (size_t k = 0; k < N; ++k) places[k] += strides[k][dim];
  }
}

inline sdk::Shape strides_of(const sdk::Shape& shape) {
  return sdk::broadcast_strides(shape, shape);
}

// One sample's elements on their way from an input to the output, or their gradients' way back.
class Flow {
 public:
  Flow(const Call& call, Tensor& input, int64_t sample)
      : is_backward_(call.is_backward),
        input_(is_backward_ ? input.gradient_row(sample) : input.row(sample)),
        output_(is_backward_ ? call.output.gradient_row(sample) : call.output.row(sample)) {}

  void link(int64_t from, int64_t to, float factor = 1) const {
    (is_backward_ ? input_[from] : output_[to]) +=
        factor * (is_backward_ ? output_[to] : input_[from]);
  }

 private:
  bool is_backward_;
  float* input_;
  float* output_;
};

// Links the elements of `shape`, which lie at those strides from `first` in the input and the
// output.
inline void link_all(const Call& call, Tensor& input, const sdk::Shape& shape,
                     const std::array<sdk::Shape, 2>& strides, Places<2> first = {}) {
  for (int64_t sample = 0; sample < call.output.rows; ++sample) {
    const Flow flow(call, input, sample);
    for_each(shape, strides, [&](Places<2> at) { flow.link(at[0], at[1]); }, 0, first);
  }
}

}  // namespace loops
