// Resizing as Pillow does it, pixel for pixel.
#pragma once

#include "formats/image.hpp"

namespace trainhost {

// Bicubic.
Image resized(const Image& image, int width, int height);
// Bilinear, keeping the proportions, in the middle of a border of `fill`.
Image resized_and_padded(const Image& image, int width, int height, uint8_t fill);

}  // namespace trainhost
