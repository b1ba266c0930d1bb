// The eager backend: LibTorch ops with autograd, on any LibTorch device.
#pragma once

#include <c10/core/Device.h>
#include <trainhost/sdk/device.hpp>

#include <memory>

namespace trainhost::kit {

// Throws TH_UNSUPPORTED, by name, for an op or attribute that the kit lacks.
std::unique_ptr<sdk::Executable> compile_eager(const sdk::Program& program, c10::Device device);

// The parts of the estimate that depend on the program; the device adds the rest.
ThMemoryEstimate estimate_eager_memory(const sdk::Program& program, int64_t max_samples);

}  // namespace trainhost::kit
