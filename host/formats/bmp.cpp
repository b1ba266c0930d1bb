// Uncompressed Windows bitmaps of 1 to 32 bits a pixel.
#include <algorithm>
#include <array>
#include <bit>

#include "base/failure.hpp"
#include "formats/bytes.hpp"
#include "formats/image.hpp"

namespace trainhost {
namespace {

using Colour = std::array<uint8_t, 3>;

std::vector<Colour> read_palette(std::string_view bytes, size_t start, size_t end, size_t depth) {
  std::vector<Colour> palette;
  const size_t listed = number_at(bytes, 46, 4);
  const size_t count = std::min(listed == 0 ? 256 : listed, size_t{1} << depth);
  for (size_t at = start; at + 4 <= end && palette.size() < count; at += 4) {
    palette.push_back({static_cast<uint8_t>(bytes[at + 2]), static_cast<uint8_t>(bytes[at + 1]),
                       static_cast<uint8_t>(bytes[at])});
  }
  return palette;
}

uint8_t masked(uint64_t bits, uint64_t mask) {
  if (mask == 0) return 0;
  const int shift = std::countr_zero(mask);
  return static_cast<uint8_t>(((bits & mask) >> shift) * 255 / (mask >> shift));
}

}  // namespace

Image decode_bmp(std::string_view bytes, const std::string& name) {
  constexpr uint64_t kBitFields = 3;
  if (bytes.size() < 54 || number_at(bytes, 14, 4) < 40) {
    reject("{}: its header is damaged, or OS/2's; save it as PNG", name);
  }
  const size_t start = number_at(bytes, 10, 4);
  const int64_t width = sign_extended(number_at(bytes, 18, 4), 4);
  const int64_t signed_height = sign_extended(number_at(bytes, 22, 4), 4);  // negative: top first
  const int64_t height = std::abs(signed_height);
  const size_t depth = number_at(bytes, 28, 2);
  const uint64_t compression = number_at(bytes, 30, 4);
  const bool has_masks = compression == kBitFields && bytes.size() >= 66;
  if ((compression != 0 && !has_masks) || depth > 32 ||
      (depth != 24 && !std::has_single_bit(depth))) {
    reject("{}: is a compressed or unusual bitmap; save it as PNG", name);
  }
  const size_t pitch = ((std::max<int64_t>(width, 1) * depth) + 31) / 32 * 4;
  if (start > bytes.size() || static_cast<size_t>(height) > (bytes.size() - start) / pitch) {
    reject("{}: is cut short; copy it again", name);
  }

  std::array<uint64_t, 3> masks{0xFF0000, 0xFF00, 0xFF};
  if (depth == 16) masks = {0x7C00, 0x3E0, 0x1F};
  for (size_t i = 0; has_masks && i < 3; ++i) masks[i] = number_at(bytes, 54 + (4 * i), 4);
  const std::vector<Colour> palette =
      depth <= 8 ? read_palette(bytes, 14 + number_at(bytes, 14, 4), start, depth)
                 : std::vector<Colour>();
  const bool is_grey = depth <= 8 && std::ranges::all_of(palette, [](const Colour& colour) {
                         return colour[0] == colour[1] && colour[1] == colour[2];
                       });

  Image image = blank_image(width, height, is_grey ? 1 : 3, name);
  for (int y = 0; y < image.height; ++y) {
    const size_t row = start + (pitch * (signed_height < 0 ? y : image.height - 1 - y));
    for (int x = 0; x < image.width; ++x) {
      const size_t bit = x * depth;
      const uint64_t bits = number_at(bytes, row + (bit / 8), (depth + 7) / 8);
      Colour colour{masked(bits, masks[0]), masked(bits, masks[1]), masked(bits, masks[2])};
      if (depth <= 8) {
        const size_t entry = (bits >> (8 - depth - (bit % 8))) & ((1U << depth) - 1);
        if (entry >= palette.size()) reject("{}: its palette is damaged; save it again", name);
        colour = palette[entry];
      }
      std::copy_n(colour.begin(), image.channels, &image.at(x, y));
    }
  }
  return image;
}

}  // namespace trainhost
