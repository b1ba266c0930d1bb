#include <spdlog/spdlog.h>
#include <trainhost/plugin.h>

#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "failure.hpp"
#include "installation.hpp"
#include "run/log.hpp"

namespace trainhost {
namespace {

int run(const Arguments& arguments) {
  if (arguments.command != nullptr) return arguments.command->run(arguments);
  if (arguments.wants_version) {
    fmt::print("trainhost {} (plugin ABI {}.{})\n", host_version(), TH_ABI_MAJOR, TH_ABI_MINOR);
  } else {
    fmt::print("{}\n", usage());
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
