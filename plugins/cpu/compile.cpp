#include <trainhost/sdk/error.hpp>
#include <trainhost/torch/eager.hpp>

#include "device.hpp"
#include "native/native.hpp"

namespace trainhost::cpu {

BackendChoice choose_backend(const sdk::Program& program, const sdk::CompileOptions& options) {
  if (options.backend == "eager") return {};
  if (options.backend.empty() && options.effort == TH_COMPILE_NEVER) return {};
  if (!options.backend.empty() && options.backend != "native") {
    throw sdk::Error(TH_UNSUPPORTED, "there is no compile backend called " + options.backend +
                                         "; set training.compile_backend to native or eager");
  }
  try {
    estimate_native_memory(program, options.max_samples, {});
    return {.native = true, .fallback_reason = ""};
  } catch (const sdk::Error& error) {
    if (error.status() != TH_UNSUPPORTED) throw;
    return {.native = false, .fallback_reason = error.what()};
  }
}

std::unique_ptr<sdk::Executable> CpuDevice::compile(const sdk::Program& program,
                                                    const sdk::CompileOptions& options) {
  const BackendChoice choice = choose_backend(program, options);
  if (choice.native) return compile_native(program, options.max_samples, {threads_}, host_);
  std::unique_ptr<sdk::Executable> eager = kit::compile_eager(program, c10::kCPU);
  if (!choice.fallback_reason.empty()) {
    host_.log(TH_LOG_WARNING, "the native backend cannot run " + choice.fallback_reason +
                                  "; training in eager, which is slower");
  }
  host_.report_metric("threads", threads_);
  return eager;
}

}  // namespace trainhost::cpu
