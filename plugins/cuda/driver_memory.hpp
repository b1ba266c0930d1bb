#pragma once

#include <cstdint>
#include <optional>

namespace trainhost::cuda {

// All that this process holds on that CUDA device, as NVIDIA's driver counts it: libraries' kernels
// and graphs too. Nothing where the driver does not list the process, as in some containers.
std::optional<uint64_t> bytes_of_process(int device);

}  // namespace trainhost::cuda
