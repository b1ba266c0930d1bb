// Binary files.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

namespace trainhost {

// An unsigned number of `size` bytes. The caller has checked that they are there.
inline uint64_t number_at(std::string_view bytes, size_t offset, size_t size,
                          bool big_endian = false) {
  uint64_t bits = 0;
  for (size_t i = 0; i < size; ++i) {
    bits = (bits << 8U) | static_cast<uint8_t>(bytes[offset + (big_endian ? i : size - 1 - i)]);
  }
  return bits;
}

inline int64_t sign_extended(uint64_t bits, size_t size) {
  const size_t unused = 64 - (8 * size);
  return static_cast<int64_t>(bits << unused) >> unused;
}

inline double from_half(uint64_t bits) {
  const auto exponent = static_cast<int>((bits >> 10U) & 0x1FU);
  const auto fraction = static_cast<double>(bits & 0x3FFU);
  double magnitude = std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 0) magnitude = std::ldexp(fraction, -24);
  if (exponent == 31) {
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : std::nan("");
  }
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

}  // namespace trainhost
