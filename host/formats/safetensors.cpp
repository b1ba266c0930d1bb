#include "formats/safetensors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "formats/bytes.hpp"

namespace trainhost {
namespace {

using NamedType = std::pair<std::string_view, DLDataType>;

constexpr std::array<NamedType, 13> kTypes{{{"F64", {kDLFloat, 64, 1}},
                                            {"F32", {kDLFloat, 32, 1}},
                                            {"F16", {kDLFloat, 16, 1}},
                                            {"BF16", {kDLBfloat, 16, 1}},
                                            {"I64", {kDLInt, 64, 1}},
                                            {"I32", {kDLInt, 32, 1}},
                                            {"I16", {kDLInt, 16, 1}},
                                            {"I8", {kDLInt, 8, 1}},
                                            {"U64", {kDLUInt, 64, 1}},
                                            {"U32", {kDLUInt, 32, 1}},
                                            {"U16", {kDLUInt, 16, 1}},
                                            {"U8", {kDLUInt, 8, 1}},
                                            {"BOOL", {kDLBool, 8, 1}}}};

uint64_t size_in(const nlohmann::json& number) {
  return number.get_ref<const nlohmann::json::number_unsigned_t&>();
}

float to_float(uint64_t bits, DLDataType dtype) {
  if (dtype.bits == 64) return static_cast<float>(std::bit_cast<double>(bits));
  if (dtype.code == kDLBfloat) return std::bit_cast<float>(static_cast<uint32_t>(bits << 16U));
  return static_cast<float>(from_half(bits));
}

}  // namespace

std::string_view dtype_name(DLDataType dtype) {
  for (const auto& [name, type] : kTypes) {
    if (type.code == dtype.code && type.bits == dtype.bits && dtype.lanes == 1) return name;
  }
  return {};
}

std::optional<std::vector<float>> TensorFile::Tensor::floats() const {
  if (dtype.code != kDLFloat && dtype.code != kDLBfloat) return std::nullopt;
  const size_t width = dtype.bits / 8;
  std::vector<float> values(bytes.size() / width);
  if (width == sizeof(float)) {
    bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
    return values;
  }
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = to_float(number_at(bytes, i * width, width), dtype);
  return values;
}

TensorFile parse_safetensors(std::string content, const std::string& name,
                             const std::string& remedy) {
  TensorFile file;
  file.content = std::make_shared<const std::string>(std::move(content));
  const std::string_view bytes = *file.content;
  if (bytes.size() < 10 || bytes[8] != '{' || number_at(bytes, 0, 8) > bytes.size() - 8)
    reject("{}: is no safetensors file, or is cut short; {}", name, remedy);
  const size_t header_size = number_at(bytes, 0, 8);
  const std::string_view data = bytes.substr(8 + header_size);
  size_t unclaimed = data.size();  // so that overlapping tensors cannot multiply the file's size
  try {
    const auto header = nlohmann::json::parse(bytes.substr(8, header_size));
    for (const auto& [key, entry] : header.items()) {
      if (key == "__metadata__") {
        entry.get_to(file.metadata);
        continue;
      }
      const auto type_name = entry.at("dtype").get<std::string>();
      const auto* const type = std::ranges::find(kTypes, type_name, &NamedType::first);
      if (type == kTypes.end()) {
        reject("{}: {} has the unknown type {}; convert it to float32, or {}", name, quote(key),
               quote(type_name), remedy);
      }
      TensorFile::Tensor& tensor = file.tensors[key];
      tensor.dtype = type->second;
      double needed = tensor.dtype.bits / 8.0;
      for (const nlohmann::json& size : entry.at("shape")) {
        needed *= static_cast<double>(tensor.shape.emplace_back(size_in(size)));
      }
      const uint64_t first = size_in(entry.at("data_offsets").at(0));
      const uint64_t end = size_in(entry.at("data_offsets").at(1));
      if (first > end || end > data.size() || end - first > unclaimed ||
          needed != static_cast<double>(end - first)) {
        reject("{}: {} is damaged or cut short; {}", name, quote(key), remedy);
      }
      unclaimed -= end - first;
      tensor.bytes = data.substr(first, end - first);
    }
  } catch (const nlohmann::json::exception& error) {
    reject("{}: its header is damaged ({}); {}", name, error.what(), remedy);
  }
  return file;
}

}  // namespace trainhost
