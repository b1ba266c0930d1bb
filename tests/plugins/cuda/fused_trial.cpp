#include "plugins/cuda/fused_trial.hpp"

#include <trainhost/sdk/error.hpp>

#include "fused/executable.hpp"
#include "fused/support.hpp"
#include "plugins/cuda/emulator.hpp"

namespace trainhost::testing {

namespace fused = cuda::fused;

Runner emulated_runner(const sdk::Program& program, const Arrays& weights, int64_t max_samples) {
  static Emulator machine({4, 99 << 10}, 0);
  static fused::Launcher launcher(machine);
  return {program, weights,
          fused::compile(program, fused::make_plan(program, max_samples, machine.limits(), 4),
                         max_samples, launcher)};
}

std::optional<std::vector<std::string>> check_fused(const Trial& trial) {
  try {
    fused::check_supported(trial.program);
  } catch (const sdk::Error&) {
    return std::nullopt;
  }
  std::vector<std::string> faults;
  const auto run = [&](int blocks, int shared_bytes, unsigned seed) {
    Emulator machine({blocks, shared_bytes}, seed);
    fused::Launcher launcher(machine);
    const int64_t most = std::ssize(trial.full_batch.labels);
    Runner runner(trial.program, trial.weights,
                  fused::compile(trial.program,
                                 fused::make_plan(trial.program, most, machine.limits(), blocks),
                                 most, launcher));
    return check_runner(trial, runner, "fused, " + std::to_string(blocks) + " blocks", faults);
  };
  run(1, 48 << 10, 1);
  if (run(5, 227 << 10, 2) != run(5, 227 << 10, 3))
    faults.emplace_back("fused: the order of the threads changes the result");
  return faults;
}

}  // namespace trainhost::testing
