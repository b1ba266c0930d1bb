// Reads an ONNX file as a model to train. docs/own-model.md says what is supported.
#pragma once

#include <filesystem>
#include <optional>

#include "model/imported.hpp"

namespace trainhost {

// An input's sizes that are free, but for the batch's, are those of the `sample`'s positions. Empty
// if it has some, and there is no sample yet. Rejects a file that is damaged, is past a limit or
// has an op that cannot be imported.
std::optional<ImportedModel> read_onnx_model(const std::filesystem::path& path,
                                             const std::optional<sdk::Shape>& sample);

}  // namespace trainhost
