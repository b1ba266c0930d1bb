// A chain of the kernels, trained by SGD.
#pragma once

#include <trainhost/sdk/executable.hpp>

#include <memory>

#include "faults.hpp"

namespace tiled {

// Throws TH_UNSUPPORTED for an op or an attribute that it lacks.
void require_supported(const trainhost::sdk::Program& program);

std::unique_ptr<trainhost::sdk::Executable> make_executable(const trainhost::sdk::Program& program,
                                                            int64_t max_samples,
                                                            const std::string& backend,
                                                            const Fault& fault);

}  // namespace tiled
