#include <spdlog/spdlog.h>
#include <trainhost/plugin.h>

#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "config/keys.hpp"
#include "failure.hpp"
#include "installation.hpp"
#include "plugin/probe.hpp"
#include "ranks/launch.hpp"
#include "run/log.hpp"

namespace trainhost {
namespace {

int run(const Arguments& arguments) {
  if (arguments.command == Command::sweep && launched_ranks() > 0)
    reject("a sweep is one process; start it without mpirun or srun, and set training.num_gpus");
  switch (arguments.command) {
    case Command::train:
      return train_command(arguments);
    case Command::check:
      return check_command(arguments);
    case Command::sweep:
      return sweep_command(arguments);
    case Command::report:
      return report_command(arguments);
    case Command::predict:
      return predict_command(arguments);
    case Command::evaluate:
      return evaluate_command(arguments);
    case Command::export_model:
      return export_command(arguments);
    case Command::bench:
      return bench_command(arguments);
    case Command::backends:
      return backends_command(arguments);
    case Command::models:
      return models_command();
    case Command::keys:
      fmt::print("{}", key_reference());
      break;
    case Command::probe:
      print_probe(arguments.file);
      break;
    case Command::version:
      fmt::print("trainhost {} (plugin ABI {}.{})\n", host_version(), TH_ABI_MAJOR, TH_ABI_MINOR);
      break;
    case Command::help:
      fmt::print("{}\n", usage());
      break;
  }
  return 0;
}

}  // namespace
}  // namespace trainhost

int main(int argc, char** argv) {
  using namespace trainhost;
  try {
    start_logging();
    return run(parse_arguments({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    const Failure failure = as_failure(error);
    spdlog::error("{}", failure.what());
    return static_cast<int>(failure.code());
  }
}
