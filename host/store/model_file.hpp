// The file that model.path names, and the copy of it that a run keeps.
//
// That copy is imported.safetensors: the model as it was read. Its metadata's trainhost.graph is as
// in best.safetensors, and trainhost.imported has the `path` that it came from, its `inputs` (name,
// shape, integer) and the names of its `frozen` variables.
#pragma once

#include <filesystem>
#include <optional>

#include "config/settings.hpp"
#include "model/imported.hpp"
#include "store/run_folder.hpp"

namespace trainhost {

// Empty for a model with free sizes, unless there is a `sample` to take them from.
std::optional<ImportedModel> read_model_file(const std::filesystem::path& path,
                                             const std::optional<sdk::Shape>& sample);

// Likewise, and empty without model.path. Where that file is gone, it reads the copy in the run
// that is resumed or scored, or whose config this is. `resumed` may have no path; its model must be
// the file's.
std::optional<ImportedModel> open_model_file(const Config& config, const RunFolder& resumed,
                                             const std::optional<sdk::Shape>& sample);

void keep_model_file(const RunFolder& folder, const ImportedModel& model,
                     const std::filesystem::path& source);

}  // namespace trainhost
