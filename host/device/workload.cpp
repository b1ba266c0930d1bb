#include "device/workload.hpp"

#include "base/failure.hpp"
#include "device/device.hpp"

namespace trainhost {
namespace {

// A pre-flight need not decline what compile would.
void try_compiling(const Device& device, const sdk::Program& program, sdk::CompileOptions options) {
  options.effort = TH_COMPILE_NEVER;
  options.backend = options.mode = "";
  options.max_samples = options.usual_samples = 2;
  device.compile(program, options);
}

// Fails if the plugin declines a stage.
void appraise_recipe(const Device& device, const std::vector<Workload::Stage>& stages,
                     Appraisal& appraisal) {
  std::vector<ThMemoryEstimate> memory;
  double start_seconds = 0;
  double step_seconds = 0;
  bool is_timed = true;
  for (const Workload::Stage& stage : stages) {
    sdk::CompileOptions options = stage.options;
    options.precision = device.resolve_precision(stage.program, stage.precision, options);
    if (const auto estimate = device.preflight(stage.program, options)) memory.push_back(*estimate);
    if (const auto time = device.estimate_time(stage.program, options)) {
      start_seconds = std::max(start_seconds, time->start_seconds);
      step_seconds += stage.steps * time->step_seconds;
    } else {
      is_timed = false;
      try_compiling(device, stage.program, options);
    }
  }
  appraisal.memory = memory;
  appraisal.seconds = is_timed ? start_seconds + step_seconds : 0;
}

}  // namespace

Appraisal appraise(const std::filesystem::path& plugin, const Workload& workload) {
  Appraisal appraisal;
  try {
    Device device(load_plugin(plugin));
    appraisal.opens = true;
    appraisal.priority = device.plugin().table.priority;
    appraisal.is_host_cpu = device.info().is_host_cpu != 0;
    device.set_options(workload.plugin_sections);
    device.configure(workload.threads, workload.sharers);
    for (const std::vector<Workload::Stage>& recipe : workload.recipes) {
      try {
        appraise_recipe(device, recipe, appraisal);
        break;
      } catch (const Failure&) {
        if (&recipe == &workload.recipes.back()) throw;
      }
    }
  } catch (const Failure& failure) {
    appraisal.problem = failure.what();
    appraisal.is_bad_input = failure.code() == ExitCode::bad_input;
  }
  return appraisal;
}

}  // namespace trainhost
