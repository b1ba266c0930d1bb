#pragma once

#include <cstdint>
#include <optional>

#include "config/config.hpp"
#include "plugin/device.hpp"

namespace trainhost {

// Returns the predicted peak in bytes, or nothing if the plugin cannot predict. Refuses a run that
// does not fit, with the breakdown and the largest batch that would.
std::optional<uint64_t> run_preflight(const Device& device, const sdk::Program& program,
                                      const sdk::CompileOptions& options, const Config& config);

}  // namespace trainhost
