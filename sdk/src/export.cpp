#include <trainhost/ops.h>
#include <trainhost/review.h>
#include <trainhost/timing.h>
#include <trainhost/sdk/export.hpp>
#include <trainhost/sdk/program_codec.hpp>

#include "executable_calls.hpp"
#include "guarded.hpp"

struct ThDevice {
  std::unique_ptr<trainhost::sdk::Device> device;
};

namespace trainhost::sdk {
namespace {

// open_device has no argument that could carry it.
PluginDefinition this_plugin;

CompileOptions decode_options(const ThCompileOptions* theirs) {
  const ThCompileOptions options = read_record(theirs);
  if (options.max_samples < 1 || options.usual_samples > options.max_samples) {
    throw Error(TH_INVALID, "max_samples must be at least 1, and at least usual_samples");
  }
  return {.effort = options.effort,
          .max_samples = options.max_samples,
          .backend = std::string(text_of(options.backend)),
          .mode = std::string(text_of(options.mode)),
          .precision = decode_precision(options.precision),
          .usual_samples = options.usual_samples,
          .usual_groups = elements_of<ThGroup>(options.usual_groups)};
}

std::pair<PrecisionRequest, CompileOptions> decode_request(const ThPrecisionRequest* theirs) {
  const ThPrecisionRequest record = read_record(theirs);
  return {{std::string(text_of(record.precision)), record.mixed != 0},
          record.compile == nullptr ? CompileOptions() : decode_options(record.compile)};
}

ThStatus open_device(const ThHost* host, int32_t index, ThDevice** device, ThDeviceInfo* info,
                     ThError* error) {
  return guarded(error, [&] {
    auto opened = std::make_unique<ThDevice>();
    opened->device = this_plugin.open(Host(host), index);
    opened->device->set_options(OptionValues(this_plugin.options));
    write_record(opened->device->describe(), info);
    *device = opened.release();
  });
}

void close_device(ThDevice* self) {
  delete self;
}

ThStatus resolve_precision(ThDevice* self, const ThProgram* program,
                           const ThPrecisionRequest* theirs, ThPrecisionPolicy* policy,
                           ThError* error) {
  return guarded(error, [&] {
    const auto [request, options] = decode_request(theirs);
    write_record(encode_precision(
                     self->device->resolve_precision(decode_program(program), request, options)),
                 policy);
  });
}

ThStatus preflight(ThDevice* self, const ThProgram* program, const ThCompileOptions* options,
                   ThMemoryEstimate* estimate, ThError* error) {
  return guarded(error, [&] {
    write_record(self->device->preflight(decode_program(program), decode_options(options)),
                 estimate);
  });
}

ThStatus compile(ThDevice* self, const ThProgram* encoded, const ThCompileOptions* theirs,
                 ThExecutable** executable, ThExecutableInfo* info, ThError* error) {
  return guarded(error, [&] {
    const Program program = decode_program(encoded);
    const CompileOptions options = decode_options(theirs);
    auto compiled = std::make_unique<ThExecutable>(self->device->compile(program, options), program,
                                                   options.max_samples);
    ThExecutableInfo facts{};
    facts.state = array_of(compiled->state_infos);
    set_field(facts.backend, compiled->executable->backend());
    write_record(facts, info);
    *executable = compiled.release();
  });
}

ThStatus configure(ThDevice* self, const ThPerformanceOptions* options, ThError* error) {
  return guarded(error, [&] { self->device->configure(read_record(options)); });
}

ThStatus synchronize(ThDevice* self, ThError* error) {
  return guarded(error, [&] { self->device->synchronize(); });
}

ThStatus memory_usage(ThDevice* self, ThMemoryUsage* usage, ThError* error) {
  return guarded(error, [&] { write_record(self->device->memory_usage(), usage); });
}

void begin_range(ThDevice* self, const char* name) {
  self->device->begin_range(text_of(name));
}

void end_range(ThDevice* self) {
  self->device->end_range();
}

ThStatus assume(ThDevice* self, const ThHardware* hardware, const ThProgram* program,
                const ThPrecisionRequest* theirs, ThPrecisionPolicy* policy,
                ThMemoryEstimate* estimate, ThError* error) {
  return guarded(error, [&] {
    const ThHardware facts = read_record(hardware);
    const auto [request, options] = decode_request(theirs);
    const Assumption result =
        self->device->assume({std::string(text_of(facts.precisions)), facts.memory_bytes},
                             decode_program(program), request, options);
    write_record(encode_precision(result.precision), policy);
    write_record(result.memory, estimate);
  });
}

ThStatus describe_layers(ThDevice* self, const ThProgram* program, const ThPrecisionPolicy* policy,
                         int32_t assumed, ThLayerInfo* const* layers, ThError* error) {
  return guarded(error, [&] {
    const Program decoded = decode_program(program);
    const std::vector<std::string> precisions =
        self->device->layer_precisions(decoded, decode_precision(policy), assumed != 0);
    for (size_t i = 0; i < std::min(precisions.size(), decoded.nodes.size()); ++i) {
      ThLayerInfo info{};
      set_field(info.precision, precisions[i]);
      write_record(info, layers[i]);
    }
  });
}

ThStatus join(ThDevice* self, const ThRanks* ranks, int32_t* joined, ThError* error) {
  return guarded(error, [&] { *joined = self->device->join(read_record(ranks)) ? 1 : 0; });
}

ThStatus reduce(ThExecutable* self, int64_t own_samples, int64_t all_samples, ThError* error) {
  return guarded(error, [&] { self->executable->reduce(own_samples, all_samples); });
}

ThStatus set_options(ThDevice* self, const ThArray* given, ThError* error) {
  return guarded(error, [&] {
    OptionValues values(this_plugin.options);
    for (const ThOptionValue& value : elements_of<ThOptionValue>(*given)) values.set(value);
    self->device->set_options(values);
  });
}

ThStatus estimate_time(ThDevice* self, const ThProgram* program, const ThCompileOptions* options,
                       ThTimeEstimate* estimate, ThError* error) {
  return guarded(error, [&] {
    const TimeEstimate time =
        self->device->estimate_time(decode_program(program), decode_options(options))
            .value_or(TimeEstimate());
    write_record(ThTimeEstimate{0, time.start_seconds, time.step_seconds}, estimate);
  });
}

ThStatus supports(ThDevice* self, const ThProgram* encoded, const ThCompileOptions* theirs,
                  int32_t* supported, ThError* error) {
  return guarded(error, [&] {
    const Program program = decode_program(encoded);
    const CompileOptions options = decode_options(theirs);
    for (size_t i = 0; i < program.nodes.size(); ++i)
      supported[i] = self->device->supports(program, program.nodes[i], options) ? 1 : 0;
  });
}

const void* get_extension(const char* name, uint32_t version) {
  static constexpr ThReviewCalls kReview{sizeof(ThReviewCalls), assume, describe_layers};
  static constexpr ThOpCalls kOps{sizeof(ThOpCalls), supports};
  static constexpr ThRankCalls kRanks{sizeof(ThRankCalls), join, reduce};
  static constexpr ThTimingCalls kTiming{sizeof(ThTimingCalls), estimate_time};
  static const ThOptionCalls kOptions{sizeof(ThOptionCalls), array_of(this_plugin.options),
                                      set_options};
  const auto is = [&](const char* extension, uint32_t its_version) {
    return text_of(name) == extension && version == its_version;
  };
  if (is(TH_OPS_EXTENSION, TH_OPS_VERSION)) return &kOps;
  if (is(TH_OPTIONS_EXTENSION, TH_OPTIONS_VERSION)) return &kOptions;
  if (is(TH_PROFILE_EXTENSION, TH_PROFILE_VERSION)) return profile_calls();
  if (is(TH_RANKS_EXTENSION, TH_RANKS_VERSION)) return &kRanks;
  if (is(TH_REVIEW_EXTENSION, TH_REVIEW_VERSION)) return &kReview;
  if (is(TH_SAMPLES_EXTENSION, TH_SAMPLES_VERSION)) return sample_calls();
  if (is(TH_TIMING_EXTENSION, TH_TIMING_VERSION)) return &kTiming;
  return nullptr;
}

constexpr ThPerformanceHooks kPerformance{.struct_size = sizeof(ThPerformanceHooks),
                                          .configure = configure,
                                          .synchronize = synchronize,
                                          .memory_usage = memory_usage,
                                          .begin_range = begin_range,
                                          .end_range = end_range};

}  // namespace

ThPlugin plugin_table(const PluginDefinition& definition) noexcept {
  this_plugin = definition;
  return {.struct_size = sizeof(ThPlugin),
          .abi_major = TH_ABI_MAJOR,
          .abi_minor = TH_ABI_MINOR,
          .priority = definition.priority,
          .name = definition.name,
          .version = definition.version,
          .runtime = definition.runtime,
          .open_device = open_device,
          .close_device = close_device,
          .resolve_precision = resolve_precision,
          .preflight = preflight,
          .compile = compile,
          .executable = executable_calls(),
          .performance = &kPerformance,
          .get_extension = get_extension};
}

}  // namespace trainhost::sdk
