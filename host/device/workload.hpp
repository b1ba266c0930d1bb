// What a run will ask of a device, and a plugin's answer: whether it can, and how long it would
// take.
#pragma once

#include <trainhost/sdk/device.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace trainhost {

struct Workload {
  struct Stage {
    sdk::Program program;
    sdk::PrecisionRequest precision;
    sdk::CompileOptions options;  // without their precision
    double steps = 0;             // of usual_samples each
  };

  // The stages of the run, and then those of a simpler recipe that it would fall back to, if any.
  std::vector<std::vector<Stage>> recipes;
  int threads = 0;
  int sharers = 1;
  PluginSections plugin_sections;
};

struct Appraisal {
  std::string problem;  // empty if the device opens and takes the workload
  bool opens = false;
  bool is_bad_input = false;  // the problem is with the config's options for this plugin
  int priority = 0;
  bool is_host_cpu = false;
  double seconds = 0;                    // for the whole run; 0 without an estimate
  std::vector<ThMemoryEstimate> memory;  // for each stage; empty without a pre-flight
};

// Loads the plugin into this process, and leaves its device closed.
Appraisal appraise(const std::filesystem::path& plugin, const Workload& workload);

}  // namespace trainhost
