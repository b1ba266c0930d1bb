// Runs the checks in child processes, so that a crash or a hang is one more finding.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace trainhost::conformance {

struct Verdict {
  std::string check;
  std::string result;  // passed, failed, skipped or, where the device does not open, unavailable
  std::string detail;
};

// Whether the backend under test takes a model of the zoo.
struct ZooVerdict {
  std::string model;
  std::vector<int64_t> sample_shape;  // that it was tried with
  bool runs = false;
  std::string backend{};  // empty where the plugin declines it
  std::string reason{};   // why it does not run
};

struct SuiteOptions {
  std::filesystem::path plugin;
  std::string compile_backend;  // empty: the plugin's default, and its eager
  double call_timeout = 0;      // in seconds
};

// The command that the child runs. It is not for users.
inline constexpr const char* kChildCommand = "run-plugin-checks";

std::vector<ZooVerdict> run_suite(const SuiteOptions& options,
                                  const std::function<void(const Verdict&)>& report);

// The child's side: runs checks from number `first` on, and prints a line of JSON for each event.
void run_checks_here(const SuiteOptions& options, size_t first);

}  // namespace trainhost::conformance
