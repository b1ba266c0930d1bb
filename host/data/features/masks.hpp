// SpecAugment's masks: stripes of a spectrogram that are levelled to its mean.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace trainhost {

// A part of an axis, whose ends are shares of its length.
struct Stripe {
  double first = 0;
  double end = 0;

  // Whether it holds the middle of the cell at `index`, on an axis of `count` cells.
  bool covers(int64_t index, int64_t count) const;
};

struct Masks {
  std::vector<Stripe> times;
  std::vector<Stripe> frequencies;

  // `spectra` is [frame][bin], and holds a sample's `frames` from `first_frame` on, or some of
  // them.
  void apply(std::span<double> spectra, int64_t bins, int64_t first_frame, int64_t frames) const;
};

}  // namespace trainhost
