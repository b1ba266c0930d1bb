#include "formats/safetensors.hpp"

#include <nlohmann/json.hpp>

#include "failure.hpp"
#include "formats/bytes.hpp"
#include "text/text.hpp"

namespace trainhost {
namespace {

uint64_t size_in(const nlohmann::json& number) {
  return number.get_ref<const nlohmann::json::number_unsigned_t&>();
}

}  // namespace

TensorFile parse_safetensors(std::string_view bytes, const std::string& name) {
  if (bytes.size() < 10 || bytes[8] != '{' || number_at(bytes, 0, 8) > bytes.size() - 8) {
    reject("{}: is no safetensors file, or is cut short; give a run's best.safetensors", name);
  }
  const size_t header_size = number_at(bytes, 0, 8);
  const std::string_view data = bytes.substr(8 + header_size);
  TensorFile file;
  size_t unclaimed = data.size();  // so that overlapping tensors cannot multiply the file's size
  try {
    const auto header = nlohmann::json::parse(bytes.substr(8, header_size));
    for (const auto& [key, entry] : header.items()) {
      if (key == "__metadata__") {
        entry.get_to(file.metadata);
        continue;
      }
      if (entry.at("dtype") != "F32") reject("{}: {} is not float32; convert it", name, quote(key));
      TensorFile::Tensor& tensor = file.tensors[key];
      double needed = sizeof(float);
      for (const nlohmann::json& size : entry.at("shape")) {
        needed *= static_cast<double>(tensor.shape.emplace_back(size_in(size)));
      }
      const uint64_t first = size_in(entry.at("data_offsets").at(0));
      const uint64_t end = size_in(entry.at("data_offsets").at(1));
      if (first > end || end > data.size() || end - first > unclaimed ||
          needed != static_cast<double>(end - first)) {
        reject("{}: {} is damaged or cut short; copy the file again", name, quote(key));
      }
      unclaimed -= end - first;
      tensor.values.resize((end - first) / sizeof(float));
      data.copy(reinterpret_cast<char*>(tensor.values.data()), end - first, first);
    }
  } catch (const nlohmann::json::exception& error) {
    reject("{}: its header is damaged ({}); copy the file again", name, error.what());
  }
  return file;
}

}  // namespace trainhost
