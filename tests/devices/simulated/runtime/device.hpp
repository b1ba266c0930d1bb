#pragma once

#include <cuda_runtime_api.h>

namespace simulated {

// The limits are an H100's.
const cudaDeviceProp& properties();

}  // namespace simulated
