#include "formats/image.hpp"

#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <csetjmp>
#include <cstring>
#include <memory>

#include "base/failure.hpp"
#include "formats/bytes.hpp"

namespace trainhost {
namespace {

constexpr std::string_view kExifMark("Exif\0\0", 6);

// `exif` starts with its mark.
Image upright(Image image, std::string_view exif) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()),
                              static_cast<unsigned>(std::min<size_t>(exif.size(), 65'535))),
      exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return image;
  const int code = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  if (code < 2 || code > 8) return image;
  const bool swaps = code >= 5;
  const bool flips_across = code == 2 || code == 3 || code == 7 || code == 8;
  const bool flips_down = code == 3 || code == 4 || code == 6 || code == 7;
  Image result = blank_like(image, swaps ? image.height : image.width,
                            swaps ? image.width : image.height, image.channels);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const int across = flips_across ? image.width - 1 - x : x;
      const int down = flips_down ? image.height - 1 - y : y;
      std::copy_n(&image.at(x, y), image.channels,
                  swaps ? &result.at(down, across) : &result.at(across, down));
    }
  }
  return result;
}

// Not libpng's simplified API, which applies a file's gamma where other readers do not.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : rest_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning)),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, on_read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Image read(const std::string& name, bool is_plain) {
    attempt(name, [&] {
      png_read_info(png_, info_);
      png_set_expand(png_);
      if (is_plain) png_set_strip_16(png_);
      png_set_strip_alpha(png_);
      png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    Image image = blank_image(png_get_image_width(png_, info_), png_get_image_height(png_, info_),
                              png_get_channels(png_, info_), name);
    const size_t size = png_get_bit_depth(png_, info_) / 8;
    std::string bytes(image.pixels.size() * size, 0);
    std::vector<png_bytep> rows(image.height);
    for (int y = 0; y < image.height; ++y)
      rows[y] = reinterpret_cast<png_bytep>(&bytes[image.index(0, y, 0) * size]);
    attempt(name, [&] { png_read_image(png_, rows.data()); });
    image.peak = size == 2 ? 65'535 : 255;
    for (size_t i = 0; i < image.pixels.size(); ++i)
      image.pixels[i] = number_at(bytes, i * size, size, true);
    png_uint_32 exif_size = 0;
    png_bytep exif = nullptr;
    if (is_plain || png_get_eXIf_1(png_, info_, &exif_size, &exif) == 0) return image;
    return upright(std::move(image),
                   std::string(kExifMark).append(reinterpret_cast<const char*>(exif), exif_size));
  }

 private:
  // libpng reports errors by longjmp alone, so `calls` must own nothing.
  template <class Calls>
  void attempt(const std::string& name, const Calls& calls) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
    if (setjmp(png_jmpbuf(png_)) != 0) reject("{}: is damaged ({}); save it again", name, error_);
    calls();
  }

  static void on_error(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }
  static void on_warning(png_structp /*png*/, png_const_charp /*about_metadata*/) {}
  static void on_read(png_structp png, png_bytep into, size_t size) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (size > rest.size()) png_error(png, "it is cut short");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(into), size));
  }

  std::string_view rest_;
  std::string error_;
  png_structp png_;
  png_infop info_;
};

Image decode_jpeg(std::string_view bytes, const std::string& name, bool is_plain) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS),
                                                             tj3Destroy);
  if (!decoder) throw std::bad_alloc();
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  // A warning means that part of the picture is missing, unless it is of a webcam's padding or of
  // a marker's version. Only the first is told, so the end is checked too.
  const auto check = [&](int status) {
    if (status == 0) return;
    const std::string_view reason = tj3GetErrorStr(decoder.get());
    const bool is_harmless = reason.find("extraneous bytes") != std::string_view::npos ||
                             reason.find("JFIF revision") != std::string_view::npos ||
                             reason.find("Invalid SOS") != std::string_view::npos;
    if (tj3GetErrorCode(decoder.get()) != TJERR_WARNING || !is_harmless ||
        bytes.find("\xFF\xD9", bytes.rfind("\xFF\xDA")) == std::string_view::npos)
      reject("{}: cannot be decoded ({}); save it again", name, reason);
  };
  check(tj3DecompressHeader(decoder.get(), data, bytes.size()));
  const int colours = tj3Get(decoder.get(), TJPARAM_COLORSPACE);
  const bool is_ink = colours == TJCS_CMYK || colours == TJCS_YCCK;
  const int format = is_ink ? TJPF_CMYK : (colours == TJCS_GRAY ? TJPF_GRAY : TJPF_RGB);
  Image image =
      blank_image(tj3Get(decoder.get(), TJPARAM_JPEGWIDTH),
                  tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT), colours == TJCS_GRAY ? 1 : 3, name);
  const int bits = tj3Get(decoder.get(), TJPARAM_PRECISION);
  image.peak = (1 << bits) - 1;
  const size_t count = image.pixels.size() / image.channels;
  std::vector<uint16_t> levels(count * tjPixelSize[format]);
  if (bits > 12) {
    check(tj3Decompress16(decoder.get(), data, bytes.size(), levels.data(), 0, format));
  } else if (bits > 8) {
    check(tj3Decompress12(decoder.get(), data, bytes.size(),
                          reinterpret_cast<int16_t*>(levels.data()), 0, format));
  } else {
    std::vector<uint8_t> narrow(levels.size());
    check(tj3Decompress8(decoder.get(), data, bytes.size(), narrow.data(), 0, format));
    std::ranges::copy(narrow, levels.begin());
  }
  if (!is_ink) image.pixels.swap(levels);
  // As Photoshop writes them, the inks are inverted.
  for (size_t i = 0; is_ink && i < 3 * count; ++i) {
    const uint16_t* inks = &levels[4 * (i / 3)];
    image.pixels[i] = ((uint32_t{inks[i % 3]} * inks[3]) + (image.peak / 2)) / image.peak;
  }
  const size_t exif = bytes.substr(0, bytes.find("\xFF\xDA")).find(kExifMark);
  if (is_plain || exif == std::string_view::npos) return image;
  return upright(std::move(image), bytes.substr(exif));
}

}  // namespace

Image blank_image(int64_t width, int64_t height, int channels, const std::string& name) {
  constexpr int64_t kMostPixels = int64_t{1} << 26;
  if (width < 1 || height < 1 || width > kMostPixels / height) {
    reject("{}: is {} by {} pixels; an image may have 1 to {}", name, width, height, kMostPixels);
  }
  return {static_cast<int>(width), static_cast<int>(height), channels,
          std::vector<uint16_t>(width * height * channels)};
}

Image blank_like(const Image& image, int64_t width, int64_t height, int channels) {
  Image blank = blank_image(width, height, channels);
  blank.peak = image.peak;
  return blank;
}

Image decode_image(std::string_view bytes, const std::string& name, bool is_plain) {
  if (bytes.starts_with("\x89PNG")) return PngReader(bytes).read(name, is_plain);
  if (bytes.starts_with("\xFF\xD8")) return decode_jpeg(bytes, name, is_plain);
  if (bytes.starts_with("BM")) return decode_bmp(bytes, name);
  reject("{}: this is no PNG, JPEG or BMP image; convert it, or remove it", name);
}

}  // namespace trainhost
