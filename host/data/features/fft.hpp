// The discrete Fourier transform, unscaled, of any length.
#pragma once

#include <complex>
#include <span>
#include <vector>

namespace trainhost {

using Spectrum = std::vector<std::complex<double>>;

// The transform of `values`, cut or padded with zeros to `size`.
Spectrum fourier_transform(std::span<const double> values, size_t size);

}  // namespace trainhost
