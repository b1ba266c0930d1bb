// The file that Python's trainhost.save_model writes: a module's tensors, and its graph as data.
//
// It is a safetensors file, whose metadata has:
// - trainhost.model_format: "1".
// - trainhost.model: JSON with `inputs` (name, shape, integer), `variables` (name, parameter,
//   frozen), `calls` and `output`. Each input, variable and call is a value, numbered in that
//   order. A call has a `name` for its nodes, an `op`, `operands` (earlier values, or null for one
//   that is left out), `attributes`, the `shape` that it gives, and its `source` in the user's
//   code.
// The shapes are those of a batch of one, whose dimension an input's leaves out.
#pragma once

#include <filesystem>
#include <string>

#include "formats/safetensors.hpp"
#include "model/imported.hpp"

namespace trainhost {

inline constexpr const char* kModelFormatKey = "trainhost.model_format";
inline constexpr const char* kModelGraphKey = "trainhost.model";
inline constexpr const char* kModelFormat = "1";

// Rejects a file of more bytes than a model may take.
void check_model_size(uintmax_t bytes, const std::string& name);

// Both reject a file that is damaged, is past a limit or holds no graph. `name` is for messages.
ImportedModel read_torch_model(const std::filesystem::path& path);
ImportedModel parse_torch_model(const TensorFile& file, const std::string& name);

}  // namespace trainhost
