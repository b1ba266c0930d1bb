/* The entry point and the device. There is no precision policy, so all is fp32. */
#include <stdlib.h>
#include <unistd.h>

#include "plain.h"

#define BACKEND "loops"

struct ThDevice {
  uint64_t memory_bytes;
};

static ThStatus open_device(const ThHost* host, int32_t index, ThDevice** device,
                            ThDeviceInfo* info, ThError* error) {
  (void)host;
  if (index != 0) return th_fail(error, TH_INVALID, "there is one device, number 0");
  *device = malloc(sizeof **device);
  if (*device == NULL) return th_fail(error, TH_OUT_OF_MEMORY, "no memory is left");
  (*device)->memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  const ThDeviceInfo ours = {.device_count = 1,
                             .is_host_cpu = 1,
                             .memory_bytes = (*device)->memory_bytes,
                             .description = "One core, in plain C",
                             .precisions = "fp32",
                             .compile_backends = BACKEND};
  TH_WRITE(info, ours);
  return TH_OK;
}

static void close_device(ThDevice* device) {
  free(device);
}

static ThStatus read_options(const ThCompileOptions* theirs, ThCompileOptions* options,
                             ThError* error) {
  TH_READ(*options, theirs);
  const char* backend = th_text(options->backend);
  if (*backend == '\0' || strcmp(backend, BACKEND) == 0) return TH_OK;
  return th_fail(error, TH_UNSUPPORTED, "there is no compile backend called %s, only " BACKEND,
                 backend);
}

static ThStatus preflight(ThDevice* device, const ThProgram* program,
                          const ThCompileOptions* their_options, ThMemoryEstimate* estimate,
                          ThError* error) {
  ThCompileOptions options;
  Model model = {0};
  ThStatus status = read_options(their_options, &options, error);
  if (status == TH_OK) status = read_model(program, &model, error);
  if (status == TH_OK) {
    ThMemoryEstimate ours = estimate_memory(&model, options.max_samples);
    ours.shares_host_memory = 1;
    ours.budget_bytes = device->memory_bytes;
    snprintf(ours.budget_source, sizeof ours.budget_source, "installed RAM");
    snprintf(ours.backend, sizeof ours.backend, BACKEND);
    TH_WRITE(estimate, ours);
  }
  free_model(&model);
  return status;
}

static ThStatus compile(ThDevice* device, const ThProgram* program,
                        const ThCompileOptions* their_options, ThExecutable** executable,
                        ThExecutableInfo* info, ThError* error) {
  (void)device;
  ThCompileOptions options;
  ThExecutableInfo ours = {.backend = BACKEND};
  ThStatus status = read_options(their_options, &options, error);
  if (status == TH_OK)
    status = create_executable(program, options.max_samples, executable, &ours.state, error);
  if (status == TH_OK) TH_WRITE(info, ours);
  return status;
}

const ThPlugin* trainhost_plugin_entry(uint32_t host_major, uint32_t host_minor) {
  static const ThPlugin table = {.struct_size = sizeof table,
                                 .abi_major = TH_ABI_MAJOR,
                                 .abi_minor = TH_ABI_MINOR,
                                 .priority = -1, /* --backend auto prefers the cpu plugin */
                                 .name = "plain",
                                 .version = "1.0",
                                 .runtime = "C99",
                                 .open_device = open_device,
                                 .close_device = close_device,
                                 .preflight = preflight,
                                 .compile = compile,
                                 .executable = &executable_calls};
  (void)host_major;
  (void)host_minor;
  return &table;
}
