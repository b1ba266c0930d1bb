#include <ATen/Parallel.h>
#include <trainhost/torch/backends.hpp>
#include <trainhost/torch/device.hpp>

#include "tensor_memory.hpp"
#include "torch_backends.hpp"

namespace trainhost::cpu {
namespace {

std::unique_ptr<sdk::Executable> compile(const std::string& backend, const sdk::Program& program,
                                         const sdk::CompileOptions& options,
                                         const std::string& processor, int threads,
                                         const sdk::Host& host) {
  kit::require_own_libtorch();
  manage_tensor_memory();
  at::set_num_threads(threads);
  const kit::Target target{.identity = processor};
  return kit::compile(program, options, target, kit::step_compiler(backend, target, options, host),
                      host);
}

}  // namespace

const TorchBackends* trainhost_cpu_torch_backends() {
  static constexpr TorchBackends kBackends{TRAINHOST_VERSION, compile};
  return &kBackends;
}

}  // namespace trainhost::cpu
