// The host's side of an open device: the four hooks, with defaults for those that are optional.
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/sdk/device.hpp>
#include <trainhost/sdk/program.hpp>

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "config/settings.hpp"
#include "device/executable.hpp"
#include "device/library.hpp"
#include "model/rewriting.hpp"

namespace trainhost {

class Device {
 public:
  // The ranks of a machine take its devices in turn.
  explicit Device(Plugin plugin, int64_t local_rank = 0);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const Plugin& plugin() const { return plugin_; }
  const ThDeviceInfo& info() const { return info_; }

  // The ops extension: the program as the plugin gets it from each call below, with the composites
  // that it lacks decomposed.
  Rewritten suited(const sdk::Program& program, const sdk::CompileOptions& options) const;

  // The options extension, for the section that has this plugin's name. Rejects what the plugin
  // does not allow.
  void set_options(const PluginSections& sections);
  // The timing extension; empty without an estimate.
  std::optional<sdk::TimeEstimate> estimate_time(const sdk::Program& program,
                                                 const sdk::CompileOptions& options) const;

  sdk::PrecisionPolicy resolve_precision(const sdk::Program& program,
                                         const sdk::PrecisionRequest& request,
                                         const sdk::CompileOptions& options) const;
  std::optional<ThMemoryEstimate> preflight(const sdk::Program& program,
                                            const sdk::CompileOptions& options) const;
  // The program and this device must outlive the result.
  Executable compile(const sdk::Program& program, const sdk::CompileOptions& options) const;

  // The review extension. Without it, assume fails and the precisions are empty.
  sdk::Assumption assume(const sdk::Hardware& hardware, const sdk::Program& program,
                         const sdk::PrecisionRequest& request,
                         const sdk::CompileOptions& options) const;
  std::vector<std::string> layer_precisions(const sdk::Program& program,
                                            const sdk::PrecisionPolicy& policy, bool assumed) const;

  // The ranks extension. Afterwards, `reduces` says whether its executables do that themselves.
  void join(const ThRanks& ranks);
  bool reduces() const { return reduces_; }

  void configure(int threads, int sharers = 1) const;
  void synchronize() const;
  std::optional<ThMemoryUsage> memory_usage() const;
  // Marks a phase for the device's profiler.
  class Range {
   public:
    Range(const Device& device, const char* name);
    Range(const Range&) = delete;
    Range& operator=(const Range&) = delete;
    ~Range();

   private:
    const Device& device_;
  };

  // What the plugin has reported.
  std::map<std::string, double> metrics() const;

 private:
  static void report_metric(void* context, const char* name, double value) noexcept;

  Plugin plugin_;
  ThHost services_{};
  ThDevice* handle_ = nullptr;
  ThDeviceInfo info_ = sdk::blank_record<ThDeviceInfo>();
  bool reduces_ = false;
  mutable std::mutex metrics_mutex_;
  std::map<std::string, double> metrics_;
};

}  // namespace trainhost
