#pragma once

#include <cuda_runtime_api.h>

#include <string>

namespace simulated {

// Gives the kernel at `function` its name in the trace.
void name_kernel(const void* function, const std::string& name);
// Queues a kernel that does nothing, in place of the one that a library's `call_name` would launch.
cudaError_t launch_for(const char* call_name, cudaStream_t stream);

}  // namespace simulated
