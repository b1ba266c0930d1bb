#include <trainhost/stored_tensors.hpp>

#include "store/run_folder.hpp"
#include "store/tensor_file.hpp"
#include "store/torch_model.hpp"

namespace trainhost {

void write_model_file(const std::filesystem::path& path, const std::string& graph,
                      const std::map<std::string, StoredTensor>& tensors) {
  TensorFile file;
  file.metadata = {{"format", "pt"}, {kModelFormatKey, kModelFormat}, {kModelGraphKey, graph}};
  std::vector<TensorSource> sources;
  size_t bytes = graph.size();
  for (const auto& [name, tensor] : tensors) {
    sources.push_back(float_source(name, tensor.shape, tensor.values));
    file.tensors[name] = {sdk::kFloat32,
                          tensor.shape,
                          {reinterpret_cast<const char*>(tensor.values.data()),
                           tensor.values.size() * sizeof(float)}};
    bytes += file.tensors[name].bytes.size();
  }
  check_model_size(bytes, path.string());
  parse_torch_model(file, path.string());
  write_tensor_file(path, file.metadata, sources);
}

StoredTensors read_stored_tensors(const std::filesystem::path& path) {
  const TensorFile file = read_tensor_file(weights_path(path));
  StoredTensors stored{file.metadata, {}};
  for (const auto& [name, tensor] : file.tensors) {
    if (std::optional<std::vector<float>> values = tensor.floats())
      stored.tensors[name] = {tensor.shape, std::move(*values)};
  }
  return stored;
}

}  // namespace trainhost
