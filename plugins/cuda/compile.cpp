#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_runtime_api.h>

#include "device.hpp"
#include "update.hpp"

namespace trainhost::cuda {
namespace {

void update_in_kernels(const sdk::Optimizer& optimizer, const kit::UpdateTensors& tensors) {
  const auto floats = [](const at::Tensor& tensor) { return tensor.data_ptr<float>(); };
  std::vector<UpdateGroup> groups;
  groups.reserve(tensors.groups.size());
  for (const kit::UpdateTensors::Group& group : tensors.groups) {
    groups.push_back({group.index, group.parameters.numel(), floats(group.parameters),
                      floats(group.gradients), floats(group.slots[0]),
                      optimizer.kind == OptimizerKind::sgd ? nullptr : floats(group.slots[1]),
                      optimizer.ema_decay > 0 ? floats(group.slots.back()) : nullptr});
  }
  const at::Tensor sums = at::empty({std::ssize(groups), kPartialSums}, tensors.report.options());
  const UpdateControls controls{floats(tensors.step_controls),
                                floats(tensors.group_controls),
                                static_cast<int32_t>(tensors.step_counts.numel()),
                                tensors.step_counts.data_ptr<int64_t>(),
                                floats(tensors.bad_loss),
                                floats(tensors.report),
                                floats(sums)};
  C10_CUDA_CHECK(
      launch_update(update_rule(optimizer), controls, groups, c10::cuda::getCurrentCUDAStream()));
}

}  // namespace

std::unique_ptr<sdk::Executable> CudaDevice::compile(const sdk::Program& program,
                                                     const sdk::CompileOptions& options) {
  BackendChoice choice = choose_backend(program, options, facts_);
  if (choice.plan)
    return fused::compile(program, std::move(*choice.plan), options.max_samples, *launcher_);

  const std::string& backend = choice.name;
  const bool is_recorded = backend == "aot_eager" || backend == "inductor";
  const kit::Target target{
      .device = c10::Device(c10::kCUDA, index_),
      .pinned = true,
      .copy_stream = c10::cuda::getStreamFromPool(/*isHighPriority=*/false, index_).unwrap(),
      .identity = name_ + " sm_" + std::to_string(facts_.capability) + " CUDA " +
                  std::to_string(CUDART_VERSION),
      .sum_over_ranks = sum_over_ranks_,
      .fused_update = is_recorded || !has_own_kernels(facts_.capability) ? kit::FusedUpdate()
                                                                         : update_in_kernels};
  kit::StepCompiler compiler = kit::step_compiler(backend, target, options, host());
  if (is_captured(backend)) compiler = captured(backend, compiler);
  std::unique_ptr<sdk::Executable> executable =
      kit::compile(program, options, target, compiler, host());
  if (!choice.fallback_reason.empty()) {
    host().log(TH_LOG_WARNING, "the fused backend cannot run " + choice.fallback_reason +
                                   "; training in " + executable->backend());
  }
  return executable;
}

}  // namespace trainhost::cuda
