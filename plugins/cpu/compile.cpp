#include <trainhost/sdk/error.hpp>
#include <trainhost/torch/backends.hpp>

#include "device.hpp"
#include "native/native.hpp"

namespace trainhost::cpu {

const std::vector<std::string>& compile_backends() {
  static const std::vector<std::string> names{"native", "eager", "aot_eager", "inductor"};
  return names;
}

BackendChoice choose_backend(const sdk::Program& program, const sdk::CompileOptions& options) {
  const std::string name = kit::choose_backend(options, compile_backends(), "native", "native");
  if (name != "native") return {name, ""};
  if (options.precision.precision != "fp32") return {"eager", "in " + options.precision.precision};
  try {
    estimate_native_memory(program, options.max_samples, {});
    return {name, ""};
  } catch (const sdk::Error& error) {
    if (error.status() != TH_UNSUPPORTED) throw;
    return {"eager", error.what()};
  }
}

std::unique_ptr<sdk::Executable> CpuDevice::compile(const sdk::Program& program,
                                                    const sdk::CompileOptions& options) {
  const BackendChoice choice = choose_backend(program, options);
  if (choice.name == "native")
    return compile_native(program, options.max_samples, {threads_}, host());

  const kit::Target target{.identity = processor_name() + processor_features()};
  const kit::StepCompiler compiler = kit::step_compiler(choice.name, target, options, host());
  std::unique_ptr<sdk::Executable> executable =
      kit::compile(program, options, target, compiler, host());
  if (!choice.fallback_reason.empty()) {
    host().log(TH_LOG_WARNING, "the native backend cannot run " + choice.fallback_reason +
                                   "; training in eager, which is slower");
  }
  host().report_metric("threads", threads_);
  return executable;
}

}  // namespace trainhost::cpu
