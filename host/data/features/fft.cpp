#include "data/features/fft.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numbers>

namespace trainhost {
namespace {

using Complex = std::complex<double>;

// A product without the standard product's slow recovery of infinities.
Complex times(Complex a, Complex b) {
  return {(a.real() * b.real()) - (a.imag() * b.imag()),
          (a.real() * b.imag()) + (a.imag() * b.real())};
}

// exp(-2 pi i * part / whole)
Complex root_of_unity(size_t part, size_t whole) {
  return std::polar(
      1.0, -2 * std::numbers::pi * static_cast<double>(part % whole) / static_cast<double>(whole));
}

// Transforms in place. The size is a power of two.
void radix_two(Spectrum& values) {
  const size_t size = values.size();
  thread_local std::map<size_t, Spectrum> tables;
  Spectrum& twiddles = tables[size];
  for (size_t i = twiddles.size(); i < size / 2; ++i) twiddles.push_back(root_of_unity(i, size));

  for (size_t i = 1, reversed = 0; i < size; ++i) {
    size_t bit = size / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed ^= bit;
    if (i < reversed) std::swap(values[i], values[reversed]);
  }
  for (size_t half = 1; half < size; half *= 2) {
    const size_t step = size / (2 * half);
    for (size_t start = 0; start < size; start += 2 * half) {
      for (size_t i = 0; i < half; ++i) {
        const Complex odd = times(values[start + half + i], twiddles[i * step]);
        values[start + half + i] = values[start + i] - odd;
        values[start + i] += odd;
      }
    }
  }
}

// Bluestein's algorithm: the transform as a convolution with a chirp.
struct Chirp {
  explicit Chirp(size_t size) : filter(std::bit_ceil((2 * size) - 1)) {
    for (size_t i = 0; i < size; ++i) {
      factors.push_back(root_of_unity(i * i, 2 * size));
      filter[i] = filter[(filter.size() - i) % filter.size()] = std::conj(factors[i]);
    }
    radix_two(filter);
  }

  void transform(Spectrum& values) const {
    std::ranges::transform(values, factors, values.begin(), times);
    values.resize(filter.size());
    radix_two(values);
    // The inverse transform is the forward one between two conjugations.
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::conj(times(values[i], filter[i]));
    radix_two(values);
    values.resize(factors.size());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = times(std::conj(values[i]), factors[i]) / static_cast<double>(filter.size());
    }
  }

  Spectrum factors;
  Spectrum filter;
};

}  // namespace

Spectrum fourier_transform(std::span<const double> values, size_t size) {
  Spectrum spectrum(size);
  std::copy_n(values.begin(), std::min(size, values.size()), spectrum.begin());
  if (std::has_single_bit(size)) {
    radix_two(spectrum);
  } else {
    thread_local std::map<size_t, Chirp> chirps;
    chirps.try_emplace(size, size).first->second.transform(spectrum);
  }
  return spectrum;
}

}  // namespace trainhost
