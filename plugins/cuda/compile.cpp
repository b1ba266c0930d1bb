#include <c10/cuda/CUDAStream.h>
#include <cuda_runtime_api.h>

#include "device.hpp"

namespace trainhost::cuda {

std::unique_ptr<sdk::Executable> CudaDevice::compile(const sdk::Program& program,
                                                     const sdk::CompileOptions& options) {
  const kit::Target target{
      .device = c10::Device(c10::kCUDA, index_),
      .pinned = true,
      .copy_stream = c10::cuda::getStreamFromPool(/*isHighPriority=*/false, index_).unwrap(),
      .identity =
          name_ + " sm_" + std::to_string(capability_) + " CUDA " + std::to_string(CUDART_VERSION),
      .sum_over_ranks = sum_over_ranks_};
  const std::string backend = choose_backend(options);
  kit::StepCompiler compiler = kit::step_compiler(backend, target, options, host());
  if (is_captured(backend)) compiler = captured(backend, compiler);
  return kit::compile(program, options, target, compiler, host());
}

}  // namespace trainhost::cuda
