// 16-bit fixed-point arithmetic that gives what Arm's CMSIS-DSP gives on a core without the DSP
// extension, bit for bit. Values are whole numbers held in doubles.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace trainhost::q15 {

// Converts as a C cast does: towards zero, wrapping around.
int16_t narrowed(double value);
double saturated(double value);

// A power of two from 32 to 8192.
bool is_fft_size(int64_t size);

// arm_rfft_q15: all the bins, each as its real and its imaginary part, divided by the length.
std::vector<double> real_fft(std::span<const double> values);

// arm_cmplx_mag_q15, of such pairs: half their magnitudes.
std::vector<double> magnitudes(std::span<const double> pairs);

// What an export needs: the three tables of a real transform of `size`, each as pairs, and the
// first guesses of a square root.
std::array<std::vector<int64_t>, 3> fft_tables(int64_t size);
std::vector<int64_t> root_guesses();

}  // namespace trainhost::q15
