// The device that a model is for, and what the exported C takes of it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "outputs/export/c_sources.hpp"

namespace trainhost {

struct Target {
  std::string name;  // empty where there are only limits
  Core core;
  std::optional<uint64_t> flash;
  std::optional<uint64_t> ram;
  std::optional<double> latency;  // in seconds
  double hertz = 0;
  std::filesystem::path compiler;  // empty if there is none for it
  // ModelZoo's configs are made for TI's firmware, whose buffers are not the floats that this C
  // takes. So the buffers and the stack alone do not refuse one by its device's RAM.
  bool has_own_buffers = false;
};

// Whether the config names a device, a CPU or a limit.
bool has_target(const TargetSettings& config);
// Rejects a device that is not in the table, unless its limits are given or not checked.
Target describe_target(const TargetSettings& config);

struct TargetSizes {
  Footprint model;
  Footprint features;
  Footprint stream;
  Footprint libraries;  // what the linker adds for floating point and <math.h>; 0 in an estimate
  // The flash of the libraries' initial values, and of the gaps that aligning may leave.
  uint64_t flash_overhead = 0;
  // The caller's: a stream, or else a sample, the input, the output and the answers.
  uint64_t buffers = 0;
  uint64_t stack = 0;  // the most that a call takes
  bool is_estimate = true;
  uint64_t unlinked = 0;  // the variables of model_features, where a stream does without those

  uint64_t variables() const {
    return model.read_write + features.read_write + stream.read_write + libraries.read_write;
  }
  uint64_t flash() const {
    return model.total() + features.total() + stream.total() + libraries.total() + flash_overhead -
           variables();
  }
  uint64_t ram() const { return variables() - unlinked + buffers + stack; }
};

// The C as it is written for a target.
struct Firmware {
  Build build;
  CProgram program;
  TargetSizes sizes;
};

// The fastest code that fits, or else the fastest. It is measured if there is a compiler, unless
// it is far too large; one that fails costs a warning. Only with `may_save_flash` does a lack of
// flash cost speed.
Firmware firmware_for(const Exported& model, const Target& target, bool may_save_flash = true);

// The estimates of the time that some work takes.
inline double seconds_for(const Operations& work, const Target& target) {
  return target.core.instructions(work) * target.core.cycles / target.hertz;
}

}  // namespace trainhost
