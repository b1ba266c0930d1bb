// Safetensors files with a checksum. docs/runs.md says what it covers.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/safetensors.hpp"

namespace trainhost {

inline constexpr const char* kChecksumKey = "trainhost.checksum";

using Metadata = std::map<std::string, std::string>;

// Tensors are fetched one at a time, so that saving needs no second copy of them all.
struct TensorSource {
  std::string name;
  DLDataType dtype{};
  sdk::Shape shape;
  std::function<void(char* destination)> fetch;
};

size_t byte_size(DLDataType dtype, const sdk::Shape& shape);

// `values` must outlive the result.
TensorSource float_source(std::string name, sdk::Shape shape, std::span<const float> values);

// Atomic and synced. The old file moves to `backup`, if that is given.
void write_tensor_file(const std::filesystem::path& path, Metadata metadata,
                       std::vector<TensorSource> tensors, const std::filesystem::path& backup = {});

// Rejects a file that has a checksum and does not match it. `remedy` ends such a message.
TensorFile read_tensor_file(const std::filesystem::path& path,
                            const std::string& remedy = "copy it again");

}  // namespace trainhost
