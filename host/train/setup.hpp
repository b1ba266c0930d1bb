// All that is decided and checked before a weight exists or a file is written.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <vector>

#include "config/config.hpp"
#include "data/dataset.hpp"
#include "plugin/device.hpp"
#include "train/batches.hpp"

namespace trainhost {

// An epoch's batches. Warns where the data makes them other than the config says.
std::vector<PlannedBatch> choose_batches(const Config& config, const Dataset& dataset,
                                         const sdk::Program& program);

// Asks the device for its precision, and warns if that is less than the config asks for.
sdk::CompileOptions choose_compile_options(const Config& config, const Device& device,
                                           const sdk::Program& program,
                                           const std::vector<PlannedBatch>& batches);

}  // namespace trainhost
