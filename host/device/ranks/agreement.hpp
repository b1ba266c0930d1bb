// Ranks that differ in any of these would train on without a word, to no purpose.
#pragma once

#include <string>

#include "config/settings.hpp"
#include "device/ranks/ranks.hpp"
#include "model/weights.hpp"

namespace trainhost {

// But for paths, which may differ between machines, and for what suits one machine alone.
void require_same_config(const TrainingSettings& config, Ranks& ranks);

// `weights` is empty for a run that is resumed.
void require_same_start(const std::string& data_digest, const std::string& precision,
                        const Weights& weights, Ranks& ranks);

}  // namespace trainhost
