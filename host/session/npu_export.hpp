// The folder for TI's compiler and firmware examples, from a run as it ends or from a stored one.
#pragma once

#include <trainhost/trained_model.hpp>

#include "session/quantization_stage.hpp"
#include "store/stored_run.hpp"

namespace trainhost {

// Says, before training, which layers the NPU can take.
void announce_npu(const Setup& setup);

// Writes the run's own folder and scores the form. Returns `quantization.npu` of summary.json. It
// only warns if the form cannot be written, since the run has its other models.
Json save_npu(const RunFolder& folder, const Quantized& quantized, Stage& stage, Options options);

// Returns the folder. `options` picks the plugin that computes the golden outputs.
std::filesystem::path export_npu(const StoredRun& run, const ExportOptions& asked,
                                 const Options& options);

}  // namespace trainhost
