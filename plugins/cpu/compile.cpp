#include <trainhost/sdk/error.hpp>

#include "device.hpp"
#include "native/plan.hpp"
#include "torch_backends.hpp"

namespace trainhost::cpu {
namespace {

std::string wanted_backend(const sdk::CompileOptions& options, bool has_torch) {
  // The native backend compiles nothing either, so it stands in for an eager that is not named.
  if (options.backend.empty() && !has_torch) return "native";
  return kit::choose_backend(options, compile_backends(), "native", "native");
}

bool has_precision(const sdk::CompileOptions& options, const Abilities& abilities) {
  const std::string& precision = options.precision.precision;
  return precision == "fp32" || (precision == "bf16" && abilities.has_native_bf16);
}

// LibTorch's threads wait for each other in every op, for a whole time slice where one has lost its
// core. A small step gains too little from them to risk that.
int torch_threads(const sdk::Program& program, int64_t samples, int most) {
  constexpr double kWorkForTwoThreads = 4e7;
  return Plan(program, samples, {2, kWorkForTwoThreads / 2}).threads > 1 ? most : 1;
}

}  // namespace

Precision native_precision(const sdk::CompileOptions& options) {
  return options.precision.precision == "bf16" ? Precision::bf16 : Precision::fp32;
}

const std::vector<std::string>& compile_backends() {
  static const std::vector<std::string> names{"native", "eager", "aot_eager", "inductor"};
  return names;
}

BackendChoice choose_backend(const sdk::Program& program, const sdk::CompileOptions& options,
                             const Abilities& abilities) {
  const std::string name = wanted_backend(options, abilities.has_torch);
  if (name != "native") return {name, ""};
  if (!has_precision(options, abilities)) return {"eager", "in " + options.precision.precision};
  try {
    estimate_native_memory(program, options.max_samples, {});
    return {name, ""};
  } catch (const sdk::Error& error) {
    if (error.status() != TH_UNSUPPORTED) throw;
    return {"eager", error.what()};
  }
}

std::string BackendChoice::describe() const {
  return fallback_reason.empty()
             ? "the " + name + " backend"
             : "the native backend cannot run " + fallback_reason + ", so this model";
}

// The kit runs all that native does, so a program that is lowered for native suits eager too.
bool CpuDevice::supports(const sdk::Program& program, const sdk::Node& node,
                         const sdk::CompileOptions& options) {
  return wanted_backend(options, abilities_.has_torch) == "native" &&
                 has_precision(options, abilities_)
             ? runs_natively(program, node)
             : PolicyDevice::supports(program, node, options);
}

std::unique_ptr<sdk::Executable> CpuDevice::compile(const sdk::Program& program,
                                                    const sdk::CompileOptions& options) {
  const BackendChoice choice = choose_backend(program, options, abilities_);
  if (choice.name == "native")
    return compile_native(program, options.max_samples,
                          {.most = threads_, .running = running_threads_}, host(),
                          native_precision(options));

  const int threads =
      are_threads_given_ ? threads_ : torch_threads(program, options.max_samples, threads_);
  std::unique_ptr<sdk::Executable> executable =
      load_torch_backends(choice.describe())
          .compile(choice.name, program, options, processor_name() + processor_features(), threads,
                   update_flat, host());
  if (!choice.fallback_reason.empty()) {
    host().log(TH_LOG_WARNING, "the native backend cannot run " + choice.fallback_reason +
                                   "; training in eager, which is slower");
  }
  host().report_metric("threads", threads);
  return executable;
}

}  // namespace trainhost::cpu
