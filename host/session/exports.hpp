// A stored run's model as files for other runtimes. Each function returns what it wrote.
#pragma once

#include <trainhost/trained_model.hpp>

#include "outputs/export/c_sources.hpp"
#include "store/stored_run.hpp"

namespace trainhost {

// The run's stored samples. Rejects those that do not fit its model.
Examples fitting_examples(const StoredRun& run, const Exported& model);

// `format` is c, arduino or zephyr. `options` picks the plugin that computes the self-test's
// outputs.
std::filesystem::path export_c(const StoredRun& run, ExportFormat format,
                               const ExportOptions& asked, const Options& options);
std::filesystem::path export_onnx(const StoredRun& run, const ExportOptions& asked);
std::filesystem::path export_tflite(const StoredRun& run, const ExportOptions& asked);

}  // namespace trainhost
