#include "data/features/q15.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numbers>

namespace trainhost::q15 {
namespace {

// Wide, so that each use says where it rounds, saturates or wraps.
struct Pair {
  int64_t re = 0;
  int64_t im = 0;

  Pair operator+(Pair other) const { return {re + other.re, im + other.im}; }
  Pair operator-(Pair other) const { return {re - other.re, im - other.im}; }
  Pair operator>>(int bits) const { return {re >> bits, im >> bits}; }
  Pair times_i() const { return {-im, re}; }
  Pair wrapped() const { return {static_cast<int16_t>(re), static_cast<int16_t>(im)}; }
  Pair clamped() const {
    return {std::clamp<int64_t>(re, -32768, 32767), std::clamp<int64_t>(im, -32768, 32767)};
  }
  // Half the product with the conjugate of `twiddle`.
  Pair rotated(Pair twiddle) const {
    const Pair product{(re * twiddle.re) + (im * twiddle.im),
                       (im * twiddle.re) - (re * twiddle.im)};
    return (product >> 16).wrapped();
  }
};

// The twiddle factors of a complex transform of `size`, and of the real one of twice that.
struct Tables {
  explicit Tables(size_t size) {
    const auto down = [](double x) {
      return std::llround(saturated(std::floor((32768 * x) + 1e-9)));
    };
    const auto nearest = [](double x) { return std::llround(saturated(16384 * x)); };
    for (size_t i = 0; i < size; ++i) {
      const double angle = std::numbers::pi * static_cast<double>(i) / static_cast<double>(size);
      twiddles.push_back({down(std::cos(2 * angle)), down(std::sin(2 * angle))});
      own.push_back({nearest(1 - std::sin(angle)), nearest(-std::cos(angle))});
      mirrored.push_back({nearest(1 + std::sin(angle)), nearest(std::cos(angle))});
    }
  }

  std::vector<Pair> twiddles;
  std::vector<Pair> own;  // the weights of a bin, and of its mirror image
  std::vector<Pair> mirrored;
};

// Decimation in frequency, leaving the bins in bit-reversed order. Each stage divides by 4, and
// where it does so decides the rounding.
void radix_four(std::span<Pair> values, std::span<const Pair> twiddles) {
  for (size_t span = values.size(); span >= 4; span /= 4) {
    const bool is_first = span == values.size();
    const int before = is_first ? 2 : 0;
    const int after = is_first ? 0 : 1;
    const size_t quarter = span / 4;
    for (size_t start = 0; start < values.size(); start += span) {
      for (size_t i = 0; i < quarter; ++i) {
        const auto at = [&](size_t part) -> Pair& { return values[start + i + (part * quarter)]; };
        const auto combined = [&](size_t part, bool subtracts) {
          const Pair a = at(part) >> before;
          const Pair b = at(part + 2) >> before;
          return (subtracts ? a - b : a + b).clamped();
        };
        const Pair even = combined(0, false);
        const Pair odd = combined(1, false);
        const Pair level = combined(0, true) >> after;
        const Pair upright = (combined(1, true) >> after).times_i();
        at(0) = (even >> 1) + (odd >> 1);
        at(1) = ((even >> after) - (odd >> after)).clamped();
        at(2) = (level - upright).clamped();
        at(3) = (level + upright).clamped();
        if (span == 4) continue;
        const size_t angle = i * (twiddles.size() / span);
        at(0) = at(0) >> after;
        at(1) = at(1).rotated(twiddles[2 * angle]);
        at(2) = at(2).rotated(twiddles[angle]);
        at(3) = at(3).rotated(twiddles[3 * angle]);
      }
    }
  }
}

// For twice a power of four: one stage of radix two comes first.
void radix_two_then_four(std::span<Pair> values, std::span<const Pair> twiddles) {
  const size_t half = values.size() / 2;
  for (size_t i = 0; i < half; ++i) {
    const Pair a = values[i] >> 1;
    const Pair b = values[half + i] >> 1;
    const Pair gap = a - b;
    const Pair by_cosine = Pair{gap.re * twiddles[i].re, gap.im * twiddles[i].re} >> 16;
    const Pair by_sine = Pair{gap.re * twiddles[i].im, gap.im * twiddles[i].im} >> 16;
    values[i] = (a + b) >> 1;
    values[half + i] = (by_cosine - by_sine.times_i()).wrapped();
  }
  radix_four(values.first(half), twiddles);
  radix_four(values.last(half), twiddles);
  for (Pair& value : values) value = (value + value).wrapped();
}

size_t reversed_bits(size_t index, size_t size) {
  size_t reversed = 0;
  for (; size > 1; size /= 2, index /= 2) reversed = (2 * reversed) + (index % 2);
  return reversed;
}

int64_t root_guess(int64_t thirty_seconds) {
  return std::llround(0x1p28 / std::sqrt(static_cast<double>(thirty_seconds) / 32));
}

// In Q31: three steps of Newton's method on the inverse root, from a table of 24 guesses.
int64_t square_root(uint32_t value) {
  if (value == 0) return 0;
  const int halvings = (std::countl_zero(value) - 1) / 2;
  const int64_t number = int64_t{value} << (2 * halvings);
  int64_t inverse = root_guess(number >> 26);
  for (int step = 0; step < 3; ++step) {
    const int64_t product = (number * ((inverse * inverse) >> 28)) >> 31;
    inverse = (inverse * ((int64_t{3} << 28) - product)) >> 29;
  }
  return static_cast<int32_t>((number * inverse) >> 28) >> halvings;
}

}  // namespace

int16_t narrowed(double value) {
  return static_cast<int16_t>(static_cast<int32_t>(std::fmod(value, 65536)));
}

double saturated(double value) {
  return std::clamp(value, -32768.0, 32767.0);
}

bool is_fft_size(int64_t size) {
  return size >= 32 && size <= 8192 && std::has_single_bit(static_cast<uint64_t>(size));
}

std::vector<double> real_fft(std::span<const double> values) {
  const size_t size = values.size() / 2;
  thread_local std::map<size_t, Tables> all_tables;
  const Tables& tables = all_tables.try_emplace(size, size).first->second;
  std::vector<Pair> packed(size);
  for (size_t i = 0; i < size; ++i) {
    packed[i] = {narrowed(values[2 * i]), narrowed(values[(2 * i) + 1])};
  }
  (std::countr_zero(size) % 2 == 0 ? radix_four : radix_two_then_four)(packed, tables.twiddles);

  std::vector<double> bins(4 * size);
  const auto put = [&](size_t bin, Pair value) {
    bins[2 * bin] = static_cast<int16_t>(value.re);
    bins[(2 * bin) + 1] = static_cast<int16_t>(value.im);
  };
  put(0, {(packed[0].re + packed[0].im) >> 1, 0});
  put(size, {(packed[0].re - packed[0].im) >> 1, 0});
  for (size_t i = 1; i < size; ++i) {
    const Pair x = packed[reversed_bits(i, size)];
    const Pair y = packed[reversed_bits(size - i, size)];
    const Pair a = tables.own[i];
    const Pair b = tables.mirrored[i];
    const Pair bin = Pair{(x.re * a.re) - (x.im * a.im) + (y.re * b.re) + (y.im * b.im),
                          (x.im * a.re) + (x.re * a.im) + (y.re * b.im) - (y.im * b.re)} >>
                     16;
    put(i, bin);
    put((2 * size) - i, {bin.re, -bin.im});
  }
  return bins;
}

std::vector<double> magnitudes(std::span<const double> pairs) {
  std::vector<double> result(pairs.size() / 2);
  for (size_t i = 0; i < result.size(); ++i) {
    const int64_t re = narrowed(pairs[2 * i]);
    const int64_t im = narrowed(pairs[(2 * i) + 1]);
    result[i] = static_cast<double>(square_root(((re * re) + (im * im)) >> 1) >> 16);
  }
  return result;
}

std::array<std::vector<int64_t>, 3> fft_tables(int64_t size) {
  const Tables tables(size / 2);
  const auto flat = [](const std::vector<Pair>& pairs) {
    std::vector<int64_t> numbers;
    for (const Pair& pair : pairs) numbers.insert(numbers.end(), {pair.re, pair.im});
    return numbers;
  };
  return {flat(tables.twiddles), flat(tables.own), flat(tables.mirrored)};
}

std::vector<int64_t> root_guesses() {
  std::vector<int64_t> guesses(24);
  for (int i = 0; i < 24; ++i) guesses[i] = root_guess(8 + i);
  return guesses;
}

}  // namespace trainhost::q15
