// Binary files.
#pragma once

#include <cstdint>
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

}  // namespace trainhost
