#include <ATen/cuda/CUDAGraph.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/zeros.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "device.hpp"

namespace trainhost::cuda {
namespace {

// The allocator keeps freed memory for the stream that used it, where no other stream can have it.
void wait_and_empty_cache() {
  c10::cuda::device_synchronize();
  c10::cuda::CUDACachingAllocator::emptyCache();
}

// cuBLAS keeps a workspace for each stream and thread. Made in the middle of a step, it would be
// cut from a freed activation's memory, all of which could then never go back to the device. So a
// small product makes them first, forward on this thread and backward on autograd's.
void make_cublas_workspaces() {
  const at::Tensor square = at::zeros({2, 2}, at::kCUDA).requires_grad_();
  at::linear(square, square, square[0]).sum().backward();
}

// The step's batch, rate, step count and dropout keys are device tensors that stay in place, so a
// replay sees their current values.
kit::StepFunction capture(const kit::StepFunction& step) {
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  wait_and_empty_cache();
  make_cublas_workspaces();
  {
    // The default stream cannot be captured.
    const c10::cuda::CUDAStreamGuard on_side_stream(c10::cuda::getStreamFromPool());
    make_cublas_workspaces();
    // cuBLAS and cuDNN set up their workspaces for a stream on first use, which a capture forbids.
    for (int run = 0; run < 3; ++run) step();
    wait_and_empty_cache();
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
  // Inductor's step owns the kernels that the graph launches, so it must live as long.
  return [graph, step] { graph->replay(); };
}

}  // namespace

kit::StepCompiler captured(const std::string& name, const kit::StepCompiler& inner) {
  const auto compile = [inner](const kit::StepFunction& step,
                               const std::vector<at::Tensor>& tensors) {
    return capture(inner.compile ? inner.compile(step, tensors) : step);
  };
  return {name, compile, !inner.compile || inner.recompiles};
}

}  // namespace trainhost::cuda
