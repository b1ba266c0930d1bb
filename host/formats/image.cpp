#include "formats/image.hpp"

#include <png.h>
#include <turbojpeg.h>

#include <csetjmp>
#include <cstring>
#include <memory>

#include "failure.hpp"

namespace trainhost {
namespace {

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

  Image read(const std::string& name) {
    attempt(name, [&] {
      png_read_info(png_, info_);
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_strip_alpha(png_);
      png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    Image image = blank_image(png_get_image_width(png_, info_), png_get_image_height(png_, info_),
                              png_get_channels(png_, info_), name);
    std::vector<png_bytep> rows(image.height);
    for (int y = 0; y < image.height; ++y) rows[y] = &image.at(0, y);
    attempt(name, [&] { png_read_image(png_, rows.data()); });
    return image;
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

Image decode_jpeg(std::string_view bytes, const std::string& name) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS),
                                                             tj3Destroy);
  if (!decoder) throw std::bad_alloc();
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  // A warning fails too: it means that part of the picture is missing.
  const auto check = [&](int status) {
    if (status != 0) {
      reject("{}: cannot be decoded ({}); save it again, in RGB or grey", name,
             tj3GetErrorStr(decoder.get()));
    }
  };
  check(tj3DecompressHeader(decoder.get(), data, bytes.size()));
  const bool is_grey = tj3Get(decoder.get(), TJPARAM_COLORSPACE) == TJCS_GRAY;
  Image image = blank_image(tj3Get(decoder.get(), TJPARAM_JPEGWIDTH),
                            tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT), is_grey ? 1 : 3, name);
  check(tj3Decompress8(decoder.get(), data, bytes.size(), image.pixels.data(), 0,
                       is_grey ? TJPF_GRAY : TJPF_RGB));
  return image;
}

}  // namespace

Image blank_image(int64_t width, int64_t height, int channels, const std::string& name) {
  constexpr int64_t kMostPixels = int64_t{1} << 26;
  if (width < 1 || height < 1 || width > kMostPixels / height) {
    reject("{}: is {} by {} pixels; an image may have 1 to {}", name, width, height, kMostPixels);
  }
  return {static_cast<int>(width), static_cast<int>(height), channels,
          std::vector<uint8_t>(width * height * channels)};
}

Image decode_image(std::string_view bytes, const std::string& name) {
  if (bytes.starts_with("\x89PNG")) return PngReader(bytes).read(name);
  if (bytes.starts_with("\xFF\xD8")) return decode_jpeg(bytes, name);
  if (bytes.starts_with("BM")) return decode_bmp(bytes, name);
  reject("{}: this is no PNG, JPEG or BMP image; convert it, or remove it", name);
}

}  // namespace trainhost
