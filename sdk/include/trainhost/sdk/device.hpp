// The four hooks as a C++ interface. Methods throw sdk::Error.
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/ranks.h>
#include <trainhost/sdk/executable.hpp>
#include <trainhost/sdk/options.hpp>
#include <trainhost/sdk/program.hpp>
#include <trainhost/sdk/records.hpp>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost::sdk {

class Host {
 public:
  explicit Host(const ThHost* services) : services_(read_record(services)) {}

  void log(int32_t level, const std::string& message) const {
    if (services_.log != nullptr) services_.log(services_.context, level, message.c_str());
  }
  void report_metric(const char* name, double value) const {
    if (services_.report_metric != nullptr) services_.report_metric(services_.context, name, value);
  }

 private:
  ThHost services_;
};

struct PrecisionRequest {
  std::string precision;  // empty: the plugin's choice
  bool mixed = false;
};

struct PrecisionPolicy {
  std::string precision = "fp32";
  bool loss_scaling = false;
  std::string reason;
};

struct CompileOptions {
  int32_t effort = TH_COMPILE_IF_FREE;
  int64_t max_samples = 1;
  std::string backend;  // empty: by `effort`
  std::string mode;
  PrecisionPolicy precision;
  int64_t usual_samples = 0;            // 0: max_samples
  std::vector<ThGroup> usual_groups{};  // empty: nothing is frozen
};

// ThHardware of trainhost/review.h.
struct Hardware {
  std::string precisions;
  uint64_t memory_bytes = 0;
};

struct Assumption {
  PrecisionPolicy precision;
  ThMemoryEstimate memory{};
};

// ThTimeEstimate of trainhost/timing.h.
struct TimeEstimate {
  double start_seconds = 0;  // in a new process: to load the library, open the device and compile
  double step_seconds = 0;   // for a train_step of usual_samples
};

PrecisionPolicy decode_precision(const ThPrecisionPolicy* policy);
ThPrecisionPolicy encode_precision(const PrecisionPolicy& policy);

class Device {
 public:
  virtual ~Device() = default;

  virtual ThDeviceInfo describe() const = 0;

  virtual PrecisionPolicy resolve_precision(const Program& program, const PrecisionRequest& request,
                                            const CompileOptions& options) = 0;
  virtual ThMemoryEstimate preflight(const Program& program, const CompileOptions& options) = 0;
  virtual std::unique_ptr<Executable> compile(const Program& program,
                                              const CompileOptions& options) = 0;

  // A device without threads, a count of its memory, a queue or a profiler has no need of these.
  virtual void configure(const ThPerformanceOptions& /*options*/) {}
  virtual ThMemoryUsage memory_usage() { return {}; }
  virtual void synchronize() {}
  virtual void begin_range(std::string_view /*name*/) noexcept {}
  virtual void end_range() noexcept {}

  // The extension of trainhost/ranks.h. If this returns true, its executables must reduce.
  virtual bool join(const ThRanks& /*ranks*/) { return false; }

  // The extension of trainhost/options.h, for a plugin that declares options. This is called with
  // the defaults as soon as the device is open, and perhaps again with the config's values, before
  // resolve_precision.
  virtual void set_options(const OptionValues& /*values*/) {}

  // The extension of trainhost/timing.h. Without an estimate, the plugin is judged by its priority.
  virtual std::optional<TimeEstimate> estimate_time(const Program& /*program*/,
                                                    const CompileOptions& /*options*/) {
    return std::nullopt;
  }

  // The extension of trainhost/ops.h: whether compile would run this node. By default, every node
  // arrives as it was written, and compile declines what it lacks.
  virtual bool supports(const Program& /*program*/, const Node& /*node*/,
                        const CompileOptions& /*options*/) {
    return true;
  }

  // The review extension of trainhost/review.h. By default, nothing is known.
  virtual Assumption assume(const Hardware& hardware, const Program& program,
                            const PrecisionRequest& request, const CompileOptions& options);
  virtual std::vector<std::string> layer_precisions(const Program& program,
                                                    const PrecisionPolicy& policy, bool assumed);
};

}  // namespace trainhost::sdk
