#include "store/tensor_file.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text_file.hpp"

namespace trainhost {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors are little-endian");

std::string digest_tensor(DLDataType dtype, const sdk::Shape& shape, std::string_view bytes) {
  return Digest().add(dtype_name(dtype)).add_array(std::span(shape)).add(bytes).hex();
}

// The parts are taken in the order of their names, so that a file that another tool has laid out
// anew still matches.
std::string checksum(const Metadata& metadata, const Metadata& tensor_digests) {
  Digest digest;
  for (const Metadata* entries : {&metadata, &tensor_digests}) {
    for (const auto& [name, value] : *entries) {
      if (name != kChecksumKey) digest.add(name).add(value);
    }
  }
  return digest.hex();
}

// As it will be read back: a name that is not UTF-8 is mended on the way.
std::string as_stored(const std::string& text) {
  return Json::parse(json_text(Json(text)));
}

}  // namespace

size_t byte_size(DLDataType dtype, const sdk::Shape& shape) {
  return static_cast<size_t>(sdk::element_count(shape)) * dtype.bits / 8;
}

TensorSource float_source(std::string name, sdk::Shape shape, std::span<const float> values) {
  return {std::move(name), sdk::kFloat32, std::move(shape), [values](char* destination) {
            std::memcpy(destination, values.data(), values.size_bytes());
          }};
}

void write_tensor_file(const std::filesystem::path& path, Metadata metadata,
                       std::vector<TensorSource> tensors, const std::filesystem::path& backup) {
  // The widest first, so that each is aligned.
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const TensorSource& tensor) { return tensor.dtype.bits; });
  for (auto& [key, value] : metadata) value = as_stored(value);
  const std::string blank(Digest().hex().size(), '0');
  Json header{{"__metadata__", {{kChecksumKey, blank}}}};
  header["__metadata__"].update(Json(metadata));
  size_t offset = 0;
  for (const TensorSource& tensor : tensors) {
    if (dtype_name(tensor.dtype).empty()) {
      fail(ExitCode::backend_unavailable,
           "the plugin's {} has a type that cannot be saved; tell its author", tensor.name);
    }
    const size_t start = std::exchange(offset, offset + byte_size(tensor.dtype, tensor.shape));
    header[tensor.name] = {{"dtype", dtype_name(tensor.dtype)},
                           {"shape", tensor.shape},
                           {"data_offsets", {start, offset}}};
  }
  std::string text = json_text(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t size = text.size();
  text.insert(0, reinterpret_cast<const char*>(&size), sizeof size);

  Replacement replacement(path);
  replacement.file().append(text);
  Metadata digests;
  std::vector<char> buffer;
  for (const TensorSource& tensor : tensors) {
    buffer.resize(byte_size(tensor.dtype, tensor.shape));
    tensor.fetch(buffer.data());
    const std::string_view bytes(buffer.data(), buffer.size());
    digests[as_stored(tensor.name)] = digest_tensor(tensor.dtype, tensor.shape, bytes);
    replacement.file().append(bytes);
  }
  replacement.file().overwrite(text.find(blank), checksum(metadata, digests));
  replacement.commit(Durability::synced, backup);
}

TensorFile read_tensor_file(const std::filesystem::path& path, const std::string& remedy) {
  TensorFile file = parse_safetensors(read_bytes(path), path.string(), remedy);
  if (!file.metadata.contains(kChecksumKey)) return file;
  Metadata digests;
  for (const auto& [name, tensor] : file.tensors)
    digests[name] = digest_tensor(tensor.dtype, tensor.shape, tensor.bytes);
  if (checksum(file.metadata, digests) != file.metadata.at(kChecksumKey))
    reject("{}: is damaged, since it does not match its {}; {}", path.string(), kChecksumKey,
           remedy);
  return file;
}

}  // namespace trainhost
