// The second stage of a run: from its best float weights to a quantized network.
#pragma once

#include <optional>

#include "session/stage.hpp"

namespace trainhost {

struct Quantized {
  Network network;  // as a device runs it
  int64_t epoch = 0;
  Calibration calibration;
  Json summary;  // `quantization` of summary.json
  Json plot{};
};

// Goes on from the stage's own checkpoint, if there is one. Releases the float stage's executable.
// Empty if it is interrupted.
std::optional<Quantized> run_quantization_stage(Stage& first, const RunFolder& folder,
                                                const ProgressCallback& on_progress);

}  // namespace trainhost
