// The device that a model is for, and what the exported C takes of it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "outputs/export/c_sources.hpp"

namespace trainhost {

struct Target {
  std::string name;  // empty where there are only limits
  std::string cpu;
  std::optional<uint64_t> flash;
  std::optional<uint64_t> ram;
  std::filesystem::path compiler;  // empty if there is none for it
};

// Whether the config names a device, a CPU or a limit.
bool has_target(const TargetSettings& config);
// Rejects a device that is not in the table, unless its limits are given or not checked.
Target describe_target(const TargetSettings& config);

struct TargetSizes {
  Footprint model;
  Footprint features;
  Footprint libraries;  // what the linker adds for floating point and <math.h>; 0 in an estimate
  // The caller's: a frame of each channel, the input, the output and the answers.
  uint64_t buffers = 0;
  uint64_t stack = 0;  // the most that a call takes
  bool is_estimate = true;

  uint64_t variables() const {
    return model.read_write + features.read_write + libraries.read_write;
  }
  uint64_t flash() const {
    return model.total() + features.total() + libraries.total() - variables();
  }
  uint64_t ram() const { return variables() + buffers + stack; }
};

// Compiled if there is a compiler, unless it is far too large. One that fails costs a warning.
TargetSizes measure_sizes(const Exported& model, const Target& target);

}  // namespace trainhost
