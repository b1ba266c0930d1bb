#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "device.hpp"

namespace trainhost::cuda {
namespace {

// The step's batch, rate, step count and dropout keys are device tensors that stay in place, so a
// replay sees their current values.
kit::StepFunction capture(const kit::StepFunction& step,
                          const std::vector<at::Tensor>& /*tensors*/) {
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  c10::cuda::device_synchronize();
  {
    // The default stream cannot be captured.
    const c10::cuda::CUDAStreamGuard on_side_stream(c10::cuda::getStreamFromPool());
    // cuBLAS and cuDNN set up their workspaces for a stream on first use, which a capture forbids.
    for (int run = 0; run < 3; ++run) step();
    c10::cuda::device_synchronize();
    graph->capture_begin();
    std::exception_ptr failure;
    try {
      step();
    } catch (...) {
      failure = std::current_exception();
    }
    graph->capture_end();  // also after a failure, or the stream would stay unusable
    if (failure) std::rethrow_exception(failure);
  }
  c10::cuda::device_synchronize();
  return [graph] { graph->replay(); };
}

}  // namespace

kit::StepCompiler cuda_graph() {
  return {"cuda_graph", capture};
}

}  // namespace trainhost::cuda
