#include <trainhost/sdk/program.hpp>

#include <algorithm>

#include "base/failure.hpp"
#include "formats/bytes.hpp"
#include "formats/image.hpp"

namespace trainhost {
namespace {

// Takes the header off `bytes`.
sdk::Shape take_shape(std::string_view& bytes, size_t rank, const std::string& name) {
  constexpr uint64_t kUnsignedBytes = 0x800;
  const size_t header = 4 + (4 * rank);
  if (bytes.size() < header || number_at(bytes, 0, 4, true) != kUnsignedBytes + rank) {
    reject("{}: expected an IDX file of unsigned bytes in {} dimensions; save others as .npz", name,
           rank);
  }
  sdk::Shape shape;
  double needed = 1;
  for (size_t at = 4; at < header; at += 4) {
    needed *= static_cast<double>(shape.emplace_back(number_at(bytes, at, 4, true)));
  }
  bytes.remove_prefix(header);
  if (needed == 0 || needed != static_cast<double>(bytes.size())) {
    reject("{}: shape {} needs {:.0f} bytes, but there are {}; copy it again", name,
           sdk::describe(shape), needed, bytes.size());
  }
  return shape;
}

}  // namespace

Image IdxImages::operator[](size_t index) const {
  Image image = blank;
  const size_t size = image.pixels.size();
  std::ranges::transform(pixels.substr(index * size, size), image.pixels.begin(),
                         [](uint8_t byte) { return byte; });
  return image;
}

IdxImages parse_idx_images(std::string_view bytes, const std::string& name) {
  const sdk::Shape shape = take_shape(bytes, 3, name);
  return {static_cast<size_t>(shape[0]), blank_image(shape[2], shape[1], 1, name), bytes};
}

std::vector<uint8_t> parse_idx_labels(std::string_view bytes, const std::string& name) {
  take_shape(bytes, 1, name);
  return {bytes.begin(), bytes.end()};
}

}  // namespace trainhost
