#include "base/digest.hpp"

#include <fmt/format.h>

#include <cstdint>

namespace trainhost {

Digest::Digest() {
  XXH3_128bits_reset(&state_);
}

Digest& Digest::add(std::string_view bytes) {
  const uint64_t size = bytes.size();
  XXH3_128bits_update(&state_, &size, sizeof size);
  XXH3_128bits_update(&state_, bytes.data(), bytes.size());
  return *this;
}

std::string Digest::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(&state_);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace trainhost
