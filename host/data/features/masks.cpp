#include "data/features/masks.hpp"

#include <algorithm>
#include <numeric>

namespace trainhost {

bool Stripe::covers(int64_t index, int64_t count) const {
  const double middle = (static_cast<double>(index) + 0.5) / static_cast<double>(count);
  return first <= middle && middle < end;
}

void Masks::apply(std::span<double> spectra, int64_t bins, int64_t first_frame,
                  int64_t frames) const {
  if (times.empty() && frequencies.empty()) return;
  const auto is_masked = [](std::span<const Stripe> stripes, int64_t index, int64_t count) {
    return std::ranges::any_of(stripes,
                               [&](const Stripe& own) { return own.covers(index, count); });
  };
  const double mean =
      std::reduce(spectra.begin(), spectra.end()) / static_cast<double>(spectra.size());
  for (int64_t frame = 0; frame < std::ssize(spectra) / bins; ++frame) {
    const bool is_whole = is_masked(times, first_frame + frame, frames);
    for (int64_t bin = 0; bin < bins; ++bin) {
      if (is_whole || is_masked(frequencies, bin, bins)) spectra[(frame * bins) + bin] = mean;
    }
  }
}

}  // namespace trainhost
