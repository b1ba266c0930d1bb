// Exports a model file as it is, with no data and no training.
#pragma once

#include <filesystem>
#include <trainhost/trained_model.hpp>

namespace trainhost {

// The export takes the model's inputs one after the other, each in its own layout, and gives its
// output unchanged. Returns what was written.
std::filesystem::path convert_model_file(const std::filesystem::path& file, ExportFormat format,
                                         const ExportOptions& asked, const Options& options,
                                         const std::vector<std::string>& overrides);

}  // namespace trainhost
