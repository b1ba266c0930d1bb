#include "formats/wav.hpp"

#include <bit>
#include <cmath>

#include "failure.hpp"
#include "formats/bytes.hpp"

namespace trainhost {
namespace {

constexpr uint64_t kIntegers = 1;
constexpr uint64_t kFloats = 3;
constexpr uint64_t kExtensible = 0xFFFE;

double sample_value(uint64_t bits, size_t size, bool is_float) {
  if (is_float) {
    return size == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                     : std::bit_cast<double>(bits);
  }
  if (size == 1) return (static_cast<double>(bits) - 128) / 128;  // the one unsigned size
  return std::ldexp(static_cast<double>(sign_extended(bits, size)),
                    1 - (8 * static_cast<int>(size)));
}

Sound decode(std::string_view format, std::string_view data, const std::string& name) {
  if (format.size() < 16)
    reject("{}: its format chunk is missing or cut short; save it again", name);
  uint64_t kind = number_at(format, 0, 2);
  if (kind == kExtensible && format.size() >= 26) kind = number_at(format, 24, 2);
  const size_t channels = number_at(format, 2, 2);
  const size_t size = (number_at(format, 14, 2) + 7) / 8;
  const bool is_float = kind == kFloats && (size == 4 || size == 8);
  if (!is_float && (kind != kIntegers || size == 0 || size > 4)) {
    reject("{}: is compressed (format {}); convert it to PCM, as with `sox IN -b 16 -e signed OUT`",
           name, kind);
  }
  Sound sound{.series = {}, .rate = static_cast<int64_t>(number_at(format, 4, 4))};
  if (channels == 0 || sound.rate == 0 || number_at(format, 12, 2) != channels * size) {
    reject("{}: its format chunk is damaged; save it again", name);
  }
  const size_t length = data.size() / (channels * size);
  if (length == 0) reject("{}: holds no sound; remove it", name);
  sound.series.channels = static_cast<int64_t>(channels);
  sound.series.length = static_cast<int64_t>(length);
  sound.series.values.resize(channels * length);
  for (size_t step = 0; step < length; ++step) {
    for (size_t channel = 0; channel < channels; ++channel) {
      const uint64_t bits = number_at(data, ((step * channels) + channel) * size, size);
      sound.series.values[(channel * length) + step] =
          checked_float(sample_value(bits, size, is_float),
                        [&] { return fmt::format("{}: sample {}", name, step); });
    }
  }
  return sound;
}

}  // namespace

Sound parse_wav(std::string_view bytes, const std::string& name) {
  if (bytes.size() < 12 || !bytes.starts_with("RIFF") || bytes.substr(8, 4) != "WAVE") {
    reject("{}: this is no WAV file; convert it to one", name);
  }
  std::string_view format;
  for (size_t at = 12; at + 8 <= bytes.size();) {
    const size_t size = number_at(bytes, at + 4, 4);
    const std::string_view body = bytes.substr(at + 8, size);
    if (bytes.substr(at, 4) == "fmt ") format = body;
    if (bytes.substr(at, 4) == "data") {
      // A program that wrote to a pipe could not go back to fill in the size.
      if (body.size() < size && size < 0x7FFF0000) {
        reject("{}: is cut short, with {} of {} bytes of sound; copy it again", name, body.size(),
               size);
      }
      return decode(format, body, name);
    }
    at += 8 + size + (size % 2);
  }
  reject("{}: holds no sound; remove it", name);
}

}  // namespace trainhost
