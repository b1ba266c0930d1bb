// A loaded plugin, and the one way to call it.
#pragma once

#include <trainhost/ops.h>
#include <trainhost/options.h>
#include <trainhost/plugin.h>
#include <trainhost/profile.h>
#include <trainhost/ranks.h>
#include <trainhost/review.h>
#include <trainhost/samples.h>
#include <trainhost/timing.h>
#include <trainhost/sdk/records.hpp>

#include <filesystem>
#include <string>
#include <string_view>

#include "device/crash_guard.hpp"

namespace trainhost {

// The tables are copies in this host's layout: what the plugin lacks is null.
struct Plugin {
  std::filesystem::path path;
  std::string name;
  decltype(&trainhost_plugin_entry) entry = nullptr;
  ThPlugin table{};
  ThExecutableCalls executable{};
  ThPerformanceHooks performance{};
  ThReviewCalls review{};
  ThProfileCalls profile{};
  ThRankCalls ranks{};
  ThSampleCalls samples{};
  ThOptionCalls options{};
  ThTimingCalls timing{};
  ThOpCalls ops{};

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

  // Calls a function that cannot fail, unless it is null.
  template <class Function, class... Arguments>
  static void notify(Function function, Arguments... arguments) {
    const CrashGuard guard;
    if (function != nullptr) function(arguments...);
  }

  [[noreturn]] void report(std::string_view action, ThStatus status, const ThError& error) const;
};

// "unsupported"
const char* status_name(ThStatus status);

// The library stays loaded until the process ends. Fails for a file that cannot be loaded, is no
// plugin, has another major version or lacks a required function.
Plugin load_plugin(const std::filesystem::path& path);

}  // namespace trainhost
