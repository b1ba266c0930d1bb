// PNG, JPEG and BMP files, and the IDX files that hold many images.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

struct Image {
  int width = 0;
  int height = 0;
  int channels = 0;              // 1 or 3
  std::vector<uint16_t> pixels;  // [height][width][channel]
  int peak = 255;                // white

  uint16_t& at(int x, int y, int channel = 0) { return pixels[index(x, y, channel)]; }
  uint16_t at(int x, int y, int channel = 0) const { return pixels[index(x, y, channel)]; }
  size_t index(int x, int y, int channel) const {
    return (((static_cast<size_t>(y) * width) + x) * channels) + channel;
  }
};

// Black. Rejects an empty image, and one of more than 2^26 pixels. `name` is for messages.
Image blank_image(int64_t width, int64_t height, int channels, const std::string& name = "");

// Black, with the same peak.
Image blank_like(const Image& image, int64_t width, int64_t height, int channels);

// Decodes by the file's content, as a viewer shows it, but without transparency. With `is_plain`,
// it is not turned as its EXIF says, and a PNG's 16 bits become 8.
Image decode_image(std::string_view bytes, const std::string& name, bool is_plain = false);
Image decode_bmp(std::string_view bytes, const std::string& name);

// Unsigned bytes, as MNIST has them: [count, height, width], and [count].
struct IdxImages {
  size_t count = 0;
  Image blank;
  std::string_view pixels;  // in the file's bytes

  Image operator[](size_t index) const;
};
IdxImages parse_idx_images(std::string_view bytes, const std::string& name);
std::vector<uint8_t> parse_idx_labels(std::string_view bytes, const std::string& name);

}  // namespace trainhost
