#include <ATen/Parallel.h>
#include <trainhost/torch/backends.hpp>
#include <trainhost/torch/device.hpp>

#include "tensor_memory.hpp"
#include "torch_backends.hpp"

namespace trainhost::cpu {
namespace {

FlatUpdate pointers_to(const kit::UpdateTensors& tensors) {
  FlatUpdate update{{},
                    tensors.step_controls.data_ptr<float>(),
                    tensors.group_controls.data_ptr<float>(),
                    tensors.step_counts.data_ptr<int64_t>(),
                    *tensors.bad_loss.data_ptr<float>() != 0,
                    tensors.report.data_ptr<float>()};
  for (const kit::UpdateTensors::Group& group : tensors.groups) {
    update.groups.push_back({group.index,
                             group.parameters.numel(),
                             group.parameters.data_ptr<float>(),
                             group.gradients.data_ptr<float>(),
                             {}});
    for (const at::Tensor& slot : group.slots)
      update.groups.back().slots.push_back(slot.data_ptr<float>());
  }
  return update;
}

std::unique_ptr<sdk::Executable> compile(const std::string& backend, const sdk::Program& program,
                                         const sdk::CompileOptions& options,
                                         const std::string& processor, int threads,
                                         decltype(&update_flat) update, const sdk::Host& host) {
  kit::require_own_libtorch();
  manage_tensor_memory();
  at::set_num_threads(threads);
  kit::Target target{.identity = processor};
  if (backend != TH_EAGER_BACKEND) {
    auto compiled = kit::compile(program, options, target,
                                 kit::step_compiler(backend, target, options, host), host);
    if (compiled->backend() != TH_EAGER_BACKEND) return compiled;
  }
  // A recording could not see this update, so a backend that has fallen back starts again with it.
  target.fused_update = [update](const sdk::Optimizer& optimizer,
                                 const kit::UpdateTensors& tensors) {
    update(optimizer, pointers_to(tensors));
  };
  return kit::compile(program, options, target, {}, host);
}

}  // namespace

const TorchBackends* trainhost_cpu_torch_backends() {
  static constexpr TorchBackends kBackends{TRAINHOST_VERSION, compile};
  return &kBackends;
}

}  // namespace trainhost::cpu
