// Pools that read a convolution's raw output through its tail. The output's gradient is then never
// stored: the convolution computes each tile of it from the pool's.
#pragma once

#include <cstdint>

#include "native/kernels/pointwise.hpp"

namespace trainhost::cpu::kernels {

// The windows of a max pool over one channel.
struct Contest {
  // An input as one of a window's taps. One that is in fewer windows than others has spare entries,
  // with a tap that never wins.
  struct Entry {
    int32_t window;
    int32_t tap;
  };
  static constexpr int32_t kNoTap = 255;

  Index windows = 0;
  Index taps = 0;
  const int32_t* inputs =
      nullptr;  // [window][tap]; in place of padding, a window repeats its first
  Index entries_each = 0;
  const Entry* entries = nullptr;  // [input][entry]
};

// For whole channels. Gives `out` each window's raw value whose tail is the greatest, the first of
// equals. Unless it is null, `winners` gets their taps, a byte a lane.
void pick_maxima(const Patch& patch, const Tail& tail, const Contest& contest, float* out,
                 uint8_t* winners);

// As denormalize, where the gradient is that of the picked values. `gradient` and `winners` start
// at the patch's first channel, and the patch at the input `first`.
void denormalize_maxima(const Patch& patch, const ChannelNorm* norm, const Contest& contest,
                        Index first, const float* gradient, const uint8_t* winners,
                        const Margins& margins, Rows out);

// For whole channels: gives `out` the mean of each after the tail. Unless it is null, `passed` gets
// two vectors a channel: how many values pass a gradient, and their sum less the norm's mean.
void average_channels(const Patch& patch, const Tail& tail, float* out, float* passed);

// Turns the means' gradient into that of each of `length` values, and adds to a norm's `sums`, if
// there are any, as deactivate would.
void share_out_means(const float* gradient, const float* passed, Index channels, Index length,
                     float* shares, float* sums);

// As deactivate and then denormalize, where each value of a channel has its share.
void denormalize_means(const Patch& patch, const Tail& tail, const float* shares,
                       const Margins& margins, Rows out);

}  // namespace trainhost::cpu::kernels
