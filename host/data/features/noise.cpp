#include "data/features/noise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "data/features/fft.hpp"

namespace trainhost {

std::vector<double> colored_noise(size_t length, double slope, Random& random) {
  const size_t size = slope == 0 ? length : std::bit_ceil(length);
  std::vector<double> noise(size);
  for (double& value : noise) value = random.normal();
  if (slope == 0) return noise;
  // The draws are the noise's Hartley transform, which is real, and is its own inverse.
  const double corner = static_cast<double>(size) / 400;
  noise[0] = 0;
  for (size_t bin = 1; bin <= size / 2; ++bin) {
    const double amplitude = std::pow(std::max(static_cast<double>(bin), corner), slope / 2);
    noise[bin] *= amplitude;
    if (bin != size - bin) noise[size - bin] *= amplitude;
  }
  const Spectrum spectrum = fourier_transform(noise, size);
  noise.resize(length);
  for (size_t i = 0; i < length; ++i) noise[i] = spectrum[i].real() - spectrum[i].imag();
  return noise;
}

}  // namespace trainhost
