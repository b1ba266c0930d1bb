// The files that carry a model of the user's own to trainhost, and its weights back.
//
// Both calls throw trainhost::Failure.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <trainhost/failure.hpp>
#include <vector>

namespace trainhost {

struct StoredTensor {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

struct StoredTensors {
  std::map<std::string, std::string> metadata;
  std::map<std::string, StoredTensor> tensors;
};

// Writes a file for model.path, whose graph is the JSON that host/store/torch_model.hpp describes.
// A model that could not be read back is refused, and then an earlier file stays as it was.
void write_model_file(const std::filesystem::path& path, const std::string& graph,
                      const std::map<std::string, StoredTensor>& tensors);

// The floating-point tensors of a safetensors file, or of a run folder's best weights.
StoredTensors read_stored_tensors(const std::filesystem::path& path);

}  // namespace trainhost
