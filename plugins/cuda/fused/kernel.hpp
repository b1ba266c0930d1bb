#pragma once

#include <cuda_runtime_api.h>

#include "fused/records.hpp"

namespace trainhost::cuda::fused {

// Lets the kernel use that much shared memory on the current device.
cudaError_t allow_shared_bytes(int bytes);

// All the blocks run at once, or the launch fails.
cudaError_t launch_kernel(const Launch& launch, cudaStream_t stream);

}  // namespace trainhost::cuda::fused
