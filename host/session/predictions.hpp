// A stored run's answers for data that has none.
#pragma once

#include <trainhost/session.hpp>

#include "store/stored_run.hpp"

namespace trainhost {

// With `is_future`, only the frame at the end of each series is kept.
Dataset load_unanswered(StoredRun& run, const Data& data, bool is_future);

// Gives `take` the answers for some samples at a time, so that memory stays bounded. Rejects a
// sample whose answers are not finite.
using TakePredictions = std::function<void(std::span<const Window>, const Predictions&)>;
void predict_in_parts(const StoredRun& run, const Dataset& dataset, const Options& options,
                      const TakePredictions& take);

}  // namespace trainhost
