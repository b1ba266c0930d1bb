#include <trainhost/torch/backends.hpp>

#include "device.hpp"

namespace trainhost::mps {

const std::vector<std::string>& compile_backends() {
  static const std::vector<std::string> names{"eager", "aot_eager"};
  return names;
}

std::string choose_backend(const sdk::CompileOptions& options) {
  return kit::choose_backend(options, compile_backends(), "eager", "aot_eager");
}

std::unique_ptr<sdk::Executable> MpsDevice::compile(const sdk::Program& program,
                                                    const sdk::CompileOptions& options) {
  const kit::Target target{.device = device_};
  const kit::StepCompiler compiler =
      kit::step_compiler(choose_backend(options), target, options, host());
  // Some MPS kernels have given wrong results without an error.
  kit::check_against_cpu(program, device_);
  return kit::compile(program, options, target, compiler, host());
}

}  // namespace trainhost::mps
