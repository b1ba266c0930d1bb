#include <fcntl.h>
#include <trainhost/plugin.h>

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/log.hpp"
#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "device/discovery.hpp"
#include "device/plugin_options.hpp"

namespace trainhost {
namespace {

// A file that is opened while a standard stream is closed takes its number, and then what is
// printed. These stand-ins refuse writes, as the closed stream did.
void occupy_standard_streams() {
  for (int stream = 0; stream <= 2; ++stream) {
    if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != stream)
      fail(ExitCode::unexpected, "a standard stream is closed; redirect it to a file");
  }
}

int run(const Arguments& arguments) {
  if (arguments.command != nullptr) return arguments.command->run(arguments);
  if (arguments.wants_version) {
    fmt::print("trainhost {} (plugin ABI {}.{})\n", host_version(), TH_ABI_MAJOR, TH_ABI_MINOR);
  } else {
    fmt::print("{}\n", usage());
    if (arguments.backend == "auto") return 0;
    const Plugin plugin =
        load_plugin(find_plugin(arguments.backend, plugin_folders(arguments.plugin_folders)));
    fmt::print("\n{}\n", options_help(plugin));
  }
  return 0;
}

}  // namespace
}  // namespace trainhost

int main(int argc, char** argv) {
  using namespace trainhost;
  try {
    occupy_standard_streams();
    return LogScope().run([&] { return run(parse_arguments({argv + 1, argv + argc})); });
  } catch (const std::exception& error) {
    const Failure failure = as_failure(error);
    // Ranks that this process has started have shown their error themselves.
    if (*failure.what() != '\0') logger().error("{}", failure.what());
    return static_cast<int>(failure.code());
  }
}
