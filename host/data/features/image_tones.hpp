// Changes of colour and contrast, as Pillow and, for CLAHE and the edge filters, OpenCV make them.
#pragma once

#include <string_view>

#include "formats/image.hpp"

namespace trainhost {

// 1 is grey, and 3 is RGB.
Image with_channels(Image image, int channels);

Image autocontrast(Image image);
Image equalized(Image image);

// These take and give grey images.
Image clahe(const Image& image, double clip_limit, int tiles_across, int tiles_down);
// `mode` is x, y or magnitude.
Image sobel(const Image& image, std::string_view mode, int size);
Image laplacian(const Image& image, int size);

}  // namespace trainhost
