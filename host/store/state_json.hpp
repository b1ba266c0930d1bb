// A run's state as JSON, which reads back to the same bits. Its arrays are stored as tensors.
#pragma once

#include "base/json.hpp"
#include "train/state.hpp"

namespace trainhost {

Json state_json(const TrainingState& state);
TrainingState state_from(const Json& json);

}  // namespace trainhost
