#pragma once

#include <string>

namespace trainhost {

// From now on, a crash while a CrashGuard is alive prints `message` and exits as a backend failure.
// Any other crash stays a crash.
void report_plugin_crashes(const std::string& message);

// Installs no handler, for a process whose parent wants to see the signal.
void leave_plugin_crashes_alone();

// Lives for the length of a call into a plugin.
class CrashGuard {
 public:
  CrashGuard();
  CrashGuard(const CrashGuard&) = delete;
  CrashGuard& operator=(const CrashGuard&) = delete;
  ~CrashGuard();
};

}  // namespace trainhost
