// A loaded plugin, and the one way to call it.
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/sdk/records.hpp>

#include <filesystem>
#include <string>
#include <string_view>

#include "plugin/crash_guard.hpp"

namespace trainhost {

// The tables are copies in this host's layout: what an older plugin lacks is null.
struct Plugin {
  std::filesystem::path path;
  std::string name;
  ThPlugin table{};
  ThExecutableCalls executable{};
  ThPerformanceHooks performance{};

  // Adds the ThError argument. A failure ends the run: "the NAME plugin could not ACTION: WHY".
  template <class Function, class... Arguments>
  void call(std::string_view action, Function function, Arguments... arguments) const {
    auto error = sdk::blank_record<ThError>();
    ThStatus status = TH_OK;
    {
      const CrashGuard guard;
      status = function(arguments..., &error);
    }
    if (status != TH_OK) report(action, status, error);
  }

  // For the functions that cannot fail. Skips a null one.
  template <class Function, class... Arguments>
  static void notify(Function function, Arguments... arguments) {
    const CrashGuard guard;
    if (function != nullptr) function(arguments...);
  }

  // All null if the plugin lacks it.
  template <class Calls>
  Calls extension(const char* which, uint32_t version) const {
    const CrashGuard guard;
    return sdk::read_record(static_cast<const Calls*>(
        table.get_extension == nullptr ? nullptr : table.get_extension(which, version)));
  }

  [[noreturn]] void report(std::string_view action, ThStatus status, const ThError& error) const;
};

// The library stays loaded until the process ends. Fails for a file that cannot be loaded, is no
// plugin, has another major version or lacks a required function.
Plugin load_plugin(const std::filesystem::path& path);

}  // namespace trainhost
